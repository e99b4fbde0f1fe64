#!lua flags=allow-oom
--[[
  Postpones the expiry of a `WorkerEntry` (see worker-entry.ts), if it exists.

  Input:
    KEYS[1] the hash
    ARGV[1] the worker's field
    ARGV[2] the property or index of the expiry in the field's value
    ARGV[3] the minimum time until the expiry, in milliseconds
]]
--- @include "getTime"

local hashKey = KEYS[1]
local field, expiryProperty, durationMs = ARGV[1], tonumber(ARGV[2]) or ARGV[2], ARGV[3]

local json = redis.call('HGET', hashKey, field)
if not json then return end
local entry = cjson.decode(json)
entry[expiryProperty] = math.max(entry[expiryProperty], getTimeMs() + durationMs)
redis.call('HSET', hashKey, field, cjson.encode(entry))
