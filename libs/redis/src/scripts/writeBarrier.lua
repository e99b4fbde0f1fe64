#!lua flags=allow-oom
--[[
  Makes a write for WAIT or WAITAOF to wait on. A replica or disk that has it also has every earlier write.

  Input:
    KEYS[1] a key whose value is unused
]]
local barrierKey = KEYS[1]

redis.call('SET', barrierKey, '', 'PX', 1000)
