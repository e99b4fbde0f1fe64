#!lua flags=allow-oom
--[[
  Gives a webhook's route to a claimant, or renews the claim, unless the route has another owner.
  It also runs when Redis is out of memory, because `/stop` must still be accepted.

  Input:
    KEYS[1] the route (string): its owner
    ARGV[1] the claimant
    ARGV[2] an owner that may be replaced, or '' for none
    ARGV[3] the duration of the claim, in milliseconds

  Output:
    the route's owner afterwards
]]
local routeKey = KEYS[1]
local claimant, replaceableOwner, ttlMs = ARGV[1], ARGV[2], ARGV[3]

local owner = redis.call('GET', routeKey)
if owner and owner ~= claimant and owner ~= replaceableOwner then return owner end

redis.call('SET', routeKey, claimant, 'PX', ttlMs)
return claimant
