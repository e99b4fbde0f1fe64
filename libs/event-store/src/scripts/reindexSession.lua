--[[
  Replaces a session's list item and index entries, if its log is at the given version. It keeps its last activity.

  Input:
    KEYS[1] meta (hash)
    KEYS[2] the shard's activity index (sorted set)
    KEYS[3] the shard's index of archived sessions (sorted set)
    KEYS[4] the shard's migration guard

    ARGV[1] the session key
    ARGV[2] the expected version, or '' for a session that does not exist
    ARGV[3] `IndexUpdate` (see index-update.ts), as JSON
    ARGV[4...] alternating names and values for the meta hash

  Output:
    1, or 0 if the log is at another version
]]
--- @include "getTime"
--- @include "sessionIndex"

local metaKey, activityKey, archivedKey = unpack(KEYS)
local sessionKey, expectedVersion, update = unpack(ARGV)
local FIRST_FIELD_ARGUMENT = 4

if (redis.call('HGET', metaKey, 'head') or '') ~= expectedVersion then return 0 end
local activityUs = redis.call('ZSCORE', activityKey, sessionKey) or redis.call('ZSCORE', archivedKey, sessionKey)
prepareIndexUpdate(cjson.decode(update), sessionKey)(activityUs or getTimeUs())
if expectedVersion ~= '' then redis.call('HSET', metaKey, unpack(ARGV, FIRST_FIELD_ARGUMENT)) end
return 1
