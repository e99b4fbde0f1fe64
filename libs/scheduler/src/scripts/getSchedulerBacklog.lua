--[[
  Measures the entries that wait for a worker. Those that wait for their tenant's concurrency do not count.

  Input:
    KEYS[1...6] the fair queue, whose priorities are the start times of runs, or ARGV[2] plus a due time

    ARGV[1] the milliseconds after which an entry is overdue
    ARGV[2] the offset of new work's priorities

  Output:
    { the number of overdue entries, the milliseconds by which the first is overdue }
]]
--- @include "getTime"
--- @include "fairQueue"

-- With more tenants it counts every entry, and dates only those of the tenants that are served next.
local MAX_TENANTS = 200
local priorityOffset = tonumber(ARGV[2])
local cutoff = priorityOffset + getTimeMs() - ARGV[1]
local tenants = fairQueue.getReadyTenants(MAX_TENANTS)

local overdueCount, oldestAt = 0, cutoff
for _, tenant in ipairs(tenants) do
  local oldest = fairQueue.peekTenant(tenant, priorityOffset)
  overdueCount = overdueCount + fairQueue.countEntriesBefore(tenant, cutoff)
  oldestAt = math.min(oldestAt, oldest and oldest.priority or cutoff)
end
return { #tenants < MAX_TENANTS and overdueCount or fairQueue.countEntries(), cutoff - oldestAt }
