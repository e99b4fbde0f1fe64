--[[
  Deletes a session from Redis, if its log is at the given version, and discards its archive files. Idempotent.
  Subscribers are notified with an entry that leads to the empty version.

  Input:
    KEYS[1] log (stream)
    KEYS[2] meta (hash)
    KEYS[3] the shard's discarded files (set)
    KEYS[4] the marker of this erasure (string)
    KEYS[5...] the session's parts and its events in the feed, then the shard's indexes (sorted sets)

    ARGV[1] the session key
    ARGV[2] the expected version
    ARGV[3] the number of keys that precede the indexes, from KEYS[5]
    ARGV[4] `IndexUpdate` (see index-update.ts), as JSON
    ARGV[5...] further files to discard

  Output:
    1 if the session no longer exists, or 0 if the log is at another version
]]
--- @include "pubSub"
--- @include "sessionIndex"

local logKey, metaKey, discardedFilesKey, markerKey = unpack(KEYS)
local sessionKey, expectedVersion, partCount, indexUpdate = unpack(ARGV)
local FIRST_PART_KEY, FIRST_FILE_ARGUMENT = 5, 5
local MARKER_TTL_MS = 60000
local firstIndexKey = FIRST_PART_KEY + partCount

if redis.call('EXISTS', markerKey) == 1 then return 1 end
local head, archiveFile, restoredFrom = unpack(redis.call('HMGET', metaKey, 'head', 'archived', 'restoredFrom'))
if head and head ~= expectedVersion then return 0 end

local writeIndexes = prepareIndexUpdate(cjson.decode(indexUpdate), sessionKey)
redis.call('UNLINK', logKey, metaKey, unpack(KEYS, FIRST_PART_KEY, firstIndexKey - 1))
writeIndexes()
for index = firstIndexKey, #KEYS do redis.call('ZREM', KEYS[index], sessionKey) end
if archiveFile or restoredFrom then redis.call('SADD', discardedFilesKey, archiveFile or restoredFrom) end
for index = FIRST_FILE_ARGUMENT, #ARGV do redis.call('SADD', discardedFilesKey, ARGV[index]) end
redis.call('SET', markerKey, '', 'PX', MARKER_TTL_MS)
if head then publishMessage(logKey, head .. ' 0-0 []') end
return 1
