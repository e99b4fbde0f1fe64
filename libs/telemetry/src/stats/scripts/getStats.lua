--[[
  Reads the statistics of all processes, and the clock that their timestamps come from.

  Input:
    KEYS[1] the statistics (hash)

  Output:
    { the time in milliseconds, the JSON value of each field }
]]
--- @include "getTime"

local statsKey = KEYS[1]

return { getTimeMs(), redis.call('HVALS', statsKey) }
