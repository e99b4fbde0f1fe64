#!lua flags=allow-oom
--[[
  For the sessions of one shard that a process watches: renews the leases that it still holds, and detects caches
  that are stale because a notification was lost. It also runs when Redis is out of memory, or runs would lose
  their leases.

  Input:
    KEYS[1] the shard's deadlines (sorted set)
    KEYS[2] see `migrationGuardKey` in keys.ts

    ARGV[1] the prefix of the shard's meta keys
    ARGV[2] the prefix of the shard's delta channels
    ARGV[3] the lease duration, in milliseconds
    ARGV[4] as JSON, for each session: [key, cached version, lease owner or '']

  Output:
    for each session: -1 if the cached version is stale, otherwise its delta subscriber count
]]
--- @include "getTime"
--- @include "pubSub"

local deadlinesKey = KEYS[1]
local metaPrefix, deltasPrefix, leaseMs, watchedSessions = unpack(ARGV)
local STALE = -1

local results = {}
for index, watched in ipairs(cjson.decode(watchedSessions)) do
  local sessionKey, cachedVersion, leaseOwner = unpack(watched)
  local meta = redis.pcall('HMGET', metaPrefix .. sessionKey, 'head', 'owner')
  local head, owner = unpack(meta)
  -- An unreadable session cannot have been taken over, and its run continues once it is repaired.
  if leaseOwner ~= '' and (meta.err or leaseOwner == owner) then
    redis.call('ZADD', deadlinesKey, getTimeMs() + leaseMs, sessionKey)
  end
  results[index] = (head or '0-0') == cachedVersion and countSubscribers(deltasPrefix .. sessionKey) or STALE
end
return results
