#!lua flags=allow-oom
--[[
  Appends a part to a runtime's thread, if the writer still owns the session's run. Idempotent.

  Input:
    KEYS[1] meta (hash)
    KEYS[2] thread (list)

    ARGV[1] the owner
    ARGV[2] the number of parts before this one
    ARGV[3] the part

  Output:
    1 if it was stored, or 0 if the run has another owner or the earlier parts have been deleted
]]
local metaKey, threadKey = unpack(KEYS)
local owner, partIndex, part = ARGV[1], tonumber(ARGV[2]), ARGV[3]

if redis.call('HGET', metaKey, 'owner') ~= owner or redis.call('LLEN', threadKey) < partIndex then return 0 end

if partIndex == 0 then redis.call('UNLINK', threadKey) else redis.call('LTRIM', threadKey, 0, partIndex - 1) end
redis.call('RPUSH', threadKey, part)
return 1
