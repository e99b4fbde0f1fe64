#!lua flags=allow-oom
--[[
  Postpones a session's worker deadline, unless its log has changed.

  Input:
    KEYS[1] the shard's deadlines (sorted set)
    KEYS[2] meta (hash)

    ARGV[1] the session key
    ARGV[2] the version of the log
    ARGV[3] the milliseconds from now
]]
--- @include "getTime"

local deadlinesKey, metaKey = unpack(KEYS)
local sessionKey, version, delayMs = unpack(ARGV)

if redis.call('HGET', metaKey, 'head') == version then
  redis.call('ZADD', deadlinesKey, 'XX', getTimeMs() + delayMs, sessionKey)
end
