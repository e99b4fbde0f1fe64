#!lua flags=allow-oom
--[[
  Returns the deployment's id, and creates it on first use.
  It also runs when Redis is out of memory, because archiving and erasing free memory.

  Input:
    KEYS[1] the id (string)
    ARGV[1] the id to use if there is none

  Output:
    the id
]]
local idKey = KEYS[1]
local newId = ARGV[1]

return redis.call('SET', idKey, newId, 'NX', 'GET') or newId
