--[[
  Replaces a session with a stub that names its archive file, if that file holds the log's latest version.
  Otherwise the file is discarded. Idempotent.

  Input:
    KEYS[1] log (stream)
    KEYS[2] meta (hash)
    KEYS[3] the shard's activity index (sorted set)
    KEYS[4] the shard's index of archived sessions (sorted set)
    KEYS[5] the shard's discarded files (set)
    KEYS[6...] the session's parts

    ARGV[1] the session key
    ARGV[2] the version in the file
    ARGV[3] the file name

  Output:
    1 if the session is archived, otherwise 0
]]
local logKey, metaKey, activityKey, archivedKey, discardedFilesKey = unpack(KEYS)
local sessionKey, version, fileName = unpack(ARGV)
local FIRST_PART_KEY = 6

local head, listItem, sender, archiveFile, restoredFrom =
  unpack(redis.call('HMGET', metaKey, 'head', 'brief', 'sender', 'archived', 'restoredFrom'))
if fileName == archiveFile or fileName == restoredFrom then return 1 end
if archiveFile or head ~= version then
  redis.call('SADD', discardedFilesKey, fileName)
  return 0
end

redis.call('UNLINK', logKey, metaKey, unpack(KEYS, FIRST_PART_KEY))
redis.call('HSET', metaKey, 'head', head, 'brief', listItem, 'archived', fileName)
if sender then redis.call('HSET', metaKey, 'sender', sender) end
redis.call('ZADD', archivedKey, redis.call('ZSCORE', activityKey, sessionKey), sessionKey)
redis.call('ZREM', activityKey, sessionKey)
if restoredFrom then redis.call('SADD', discardedFilesKey, restoredFrom) end
return 1
