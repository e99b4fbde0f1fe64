#!lua flags=allow-oom
--[[
  Marks a login as revoked. It is a script because Redis refuses a plain SET at maxmemory.

  Input:
    KEYS[1] the login's revocation key
    ARGV[1] the milliseconds until its cookie expires
]]
local revocationKey = KEYS[1]
local ttlMs = ARGV[1]

redis.call('SET', revocationKey, '', 'PX', ttlMs)
