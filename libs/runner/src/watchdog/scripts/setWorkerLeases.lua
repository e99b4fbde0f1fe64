#!lua flags=allow-oom
--[[
  Renews or ends all of one worker's leases in a shard. It finds them by their owner, because a worker that is
  blocked may not yet have read the reply to a claim.

  Input:
    KEYS[1] the shard's deadlines (sorted set)
    KEYS[2] see `migrationGuardKey` in keys.ts

    ARGV[1] the prefix of the shard's meta keys
    ARGV[2] the prefix of the shard's crash attributions
    ARGV[3] the prefix of the worker's owner ids
    ARGV[4] the lease duration, in milliseconds
    ARGV[5] 'renew' or 'end'
    ARGV[6] if the cause of the end is known: the session that caused it, or '' for none
]]
--- @include "getTime"

local deadlinesKey = KEYS[1]
local metaPrefix, attributionPrefix, ownerPrefix, leaseMs, action, causeSessionKey = unpack(ARGV)
local ATTRIBUTION_TTL_MS = 3600000

local now = getTimeMs()
for _, sessionKey in ipairs(redis.call('ZRANGE', deadlinesKey, '-inf', now + leaseMs, 'BYSCORE')) do
  local owner = redis.pcall('HGET', metaPrefix .. sessionKey, 'owner')
  if type(owner) == 'string' and string.sub(owner, 1, #ownerPrefix) == ownerPrefix then
    redis.call('ZADD', deadlinesKey, action == 'renew' and now + leaseMs or now, sessionKey)
    if causeSessionKey then
      local attribution = sessionKey == causeSessionKey and 'self' or 'other'
      redis.call('SET', attributionPrefix .. owner, attribution, 'PX', ATTRIBUTION_TTL_MS)
    end
  end
end
