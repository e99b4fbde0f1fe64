#!lua flags=allow-oom
--[[
  Applies one worker's report to a scheduler, and grants it the waiting entries whose turn has come.

  Input:
    KEYS[1...6] the fair queue
    KEYS[7] workers (hash): each worker's generation, last sequence number and expiry. Also the notification channel
    KEYS[8] running (hash): for each tenant with a concurrency, its slots by worker generation
    KEYS[9] suspended (set): the tenants that wait for their concurrency

    ARGV[1] `SchedulerReport` (see scheduler.repository.ts), as JSON

  Output:
    `SchedulerReply`, as JSON, or nil if the report is out of sequence
]]
--- @include "getTime"
--- @include "pubSub"
--- @include "fairQueue"

local workersKey, runningKey, suspendedKey = unpack(KEYS, fairQueue.KEY_COUNT + 1)
local report, now = cjson.decode(ARGV[1]), getTimeMs()

local workers, workerFields = {}, redis.call('HGETALL', workersKey)
for index = 1, #workerFields, 2 do workers[workerFields[index]] = cjson.decode(workerFields[index + 1]) end

-- A report has only the counts that changed, so none may have been lost or repeated.
local previous = workers[report.workerId]
local isSameGeneration = previous ~= nil and previous.generation == report.generation
if report.sequence ~= (isSameGeneration and previous.sequence + 1 or 0) then return nil end

local hadBacklog = fairQueue.hasReadyTenant()

local function updateWorkers()
  local worker = { generation = report.generation, sequence = report.sequence, expiresAt = now + report.slotTimeoutMs }
  workers[report.workerId] = worker
  redis.call('HSET', workersKey, report.workerId, cjson.encode(worker))

  local liveGenerations, hasReleasedSlots = {}, not isSameGeneration
  for workerId, other in pairs(workers) do
    if other.expiresAt >= now then
      liveGenerations[other.generation] = true
    else
      redis.call('HDEL', workersKey, workerId)
      hasReleasedSlots = true
    end
  end
  if hasReleasedSlots then
    for _, tenant in ipairs(redis.call('SMEMBERS', suspendedKey)) do fairQueue.resumeTenant(tenant) end
    redis.call('DEL', suspendedKey)
  end
  return liveGenerations
end
local liveGenerations = updateWorkers()

local function readSlots(tenant)
  local slots, total = {}, 0
  for generation, count in pairs(cjson.decode(redis.call('HGET', runningKey, tenant) or '{}')) do
    if liveGenerations[generation] then slots[generation], total = count, total + count end
  end
  return slots, total
end

local function saveSlots(tenant, slots, ownCount)
  slots[report.generation] = ownCount > 0 and ownCount or nil
  if next(slots) then return redis.call('HSET', runningKey, tenant, cjson.encode(slots)) end
  redis.call('HDEL', runningKey, tenant)
end

local function tryTakeSlot(entry)
  if not entry.concurrency then return true end
  local slots, total = readSlots(entry.tenant)
  if total >= entry.concurrency then return false end
  saveSlots(entry.tenant, slots, (slots[report.generation] or 0) + 1)
  return true
end

for _, change in ipairs(report.slotCounts) do
  local tenant, count = unpack(change)
  saveSlots(tenant, readSlots(tenant), count)
  if redis.call('SREM', suspendedKey, tenant) == 1 then fairQueue.resumeTenant(tenant) end
end
fairQueue.applyChanges(report.acknowledgedIds, report.newEntries, now)

local grantedEntries = {}
while #grantedEntries < report.capacity do
  local entry = fairQueue.peekNext()
  if not entry then break end
  if tryTakeSlot(entry) then
    fairQueue.dequeueEntry(entry, now + report.acknowledgementTimeoutMs)
    table.insert(grantedEntries, entry)
  else
    fairQueue.suspendTenant(entry.tenant)
    redis.call('SADD', suspendedKey, entry.tenant)
  end
end

local hasBacklog = fairQueue.hasReadyTenant()
if hasBacklog and not hadBacklog then publishMessage(workersKey, report.workerId) end
return cjson.encode({
  hasBacklog = hasBacklog,
  waitingCount = fairQueue.countEntries(),
  grantedEntries = grantedEntries[1] and grantedEntries,
})
