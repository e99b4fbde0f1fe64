-- Redis's clock, read at most once per script. Deadlines use it so that workers' clocks need not agree.
local cachedTime
local function getTimeUs()
  cachedTime = cachedTime or redis.call('TIME')
  return cachedTime[1] * 1000000 + cachedTime[2]
end
local function getTimeMs() return math.floor(getTimeUs() / 1000) end
