#!lua flags=allow-oom
--[[
  Acquires, renews or releases the leader lease of an outlet.
  It also runs when Redis is out of memory, because deliveries must continue.

  Input:
    KEYS[1] the lease (string): the id of its holder
    ARGV[1] the id of the candidate
    ARGV[2] the duration of the lease, in milliseconds; 0 releases it

  Output:
    0 if another candidate holds the lease, and otherwise 1
]]
local leaseKey = KEYS[1]
local candidateId = ARGV[1]
local durationMs = ARGV[2]

local holderId = redis.call('GET', leaseKey)
if holderId and holderId ~= candidateId then return 0 end

if durationMs == '0' then
  redis.call('DEL', leaseKey)
else
  redis.call('SET', leaseKey, candidateId, 'PX', durationMs)
end
return 1
