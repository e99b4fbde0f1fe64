--[[
  Counts each tenant's waiting entries.

  Input:
    KEYS[1...6] the fair queue

    ARGV[1] the maximum number of tenants

  Output:
    { { tenant, count }, ... }
]]
--- @include "fairQueue"

return fairQueue.countEntriesByTenant(tonumber(ARGV[1]))
