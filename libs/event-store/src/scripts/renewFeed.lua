#!lua flags=allow-oom
--[[
  Creates a shard's feed if it is missing, and records that a process has it configured. Idempotent.

  Input:
    KEYS[1] the shard's feed (stream)
    KEYS[2] its settings (hash)

    ARGV[1] `feed.retentionMs`

  Output:
    the id of the entry after which a reader without a cursor starts
]]
--- @include "createFeed"
--- @include "getTime"

local feedKey, settingsKey = unpack(KEYS)
local retentionMs = tonumber(ARGV[1])

if redis.call('XLEN', feedKey) == 0 then createFeed(feedKey) end
redis.call('HSET', settingsKey, 'retentionMs', retentionMs, 'renewedAt', getTimeMs())

local lastExpiredEntry = redis.call('XREVRANGE', feedKey, math.max(0, getTimeMs() - retentionMs), '-', 'COUNT', 1)[1]
return (lastExpiredEntry or redis.call('XRANGE', feedKey, '-', '+', 'COUNT', 1)[1])[1]
