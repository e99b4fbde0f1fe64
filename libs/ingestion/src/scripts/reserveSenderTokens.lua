#!lua flags=allow-oom
--[[
  Reserves tokens from a sender's fixed window, which starts with its first token.
  It also runs when Redis is out of memory, because `/stop` must still be accepted.

  Input:
    KEYS[1] the window (string): the number of tokens taken
    ARGV[1] the limit
    ARGV[2] the duration of a window, in milliseconds
    ARGV[3] the tokens that were used without a reservation; negative to return tokens
    ARGV[4] the tokens to reserve

  Output:
    the number of tokens reserved, and the milliseconds until the window ends
]]
local windowKey = KEYS[1]
local limit, windowMs = tonumber(ARGV[1]), tonumber(ARGV[2])
local usedCount, requestedCount = tonumber(ARGV[3]), tonumber(ARGV[4])

local storedCount = tonumber(redis.call('GET', windowKey)) or 0
local takenCount = math.max(0, storedCount + usedCount)
local reservedCount = math.max(0, math.min(requestedCount, limit - takenCount))
local remainingMs = redis.call('PTTL', windowKey)
if remainingMs < 0 then remainingMs = windowMs end

if takenCount + reservedCount ~= storedCount then
  redis.call('SET', windowKey, takenCount + reservedCount, 'PX', math.max(1, remainingMs))
end
return { reservedCount, remainingMs }
