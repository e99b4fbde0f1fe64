--[[
  Names the tenant of each running session of one shard.

  Input:
    KEYS[1] the shard's directory (hash)
    KEYS[2] the shard's deadlines (sorted set)
    KEYS[3] the shard's migration guard

    ARGV[1] `ShardQuery` (see session-list.repository.ts), as JSON

  Output:
    { encoded tenant, ... }
]]
--- @include "sessionFilter"

local directoryKey, deadlinesKey = unpack(KEYS)

local tenants = {}
for index, sessionKey in ipairs(getRunningKeys(deadlinesKey, cjson.decode(ARGV[1]))) do
  tenants[index] = string.match(readRecord(directoryKey, sessionKey) or '', '\253(%u*)') or ''
end
return tenants
