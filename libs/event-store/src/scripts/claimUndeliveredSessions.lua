--[[
  Finds the sessions of one shard whose outbox is past its deadline, and postpones those deadlines.

  Input:
    KEYS[1] the shard's sessions with pending deliveries (sorted set)
    KEYS[2] see `migrationGuardKey` in keys.ts

    ARGV[1] the prefix of the shard's meta keys
    ARGV[2] the maximum number of sessions
    ARGV[3] the milliseconds until they are returned again

  Output:
    the session keys
]]
--- @include "getTime"

local undeliveredKey = KEYS[1]
local metaPrefix, limit, recheckDelayMs = unpack(ARGV)

local sessionKeys = {}
for _, sessionKey in ipairs(redis.call('ZRANGE', undeliveredKey, '-inf', getTimeMs(), 'BYSCORE', 'LIMIT', 0, limit)) do
  redis.call('ZREM', undeliveredKey, sessionKey)
  if redis.call('EXISTS', metaPrefix .. sessionKey) == 1 then
    redis.call('ZADD', undeliveredKey, getTimeMs() + recheckDelayMs, sessionKey)
    sessionKeys[#sessionKeys + 1] = sessionKey
  end
end
return sessionKeys
