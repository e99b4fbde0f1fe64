#!lua flags=allow-oom
--[[
  Applies one worker's report to a model's shared circuit breaker and limits, and grants it permits: for its own
  requests and for delayed runs, by turns. A repeated call can grant twice, which the next report corrects.

  Input:
    KEYS[1...6] the fair queue of delayed sessions
    KEYS[7] state (string): the breaker, the learned limit, the pause and the ramp
    KEYS[8] workers (hash): each worker's permit count, and when that count expires
    KEYS[9] usage (hash): requests and tokens by second, where a limit on them is configured

    ARGV[1] `GateReport` (see model-gate.repository.ts), as JSON

  Output:
    `GateReply`, as JSON
]]
--- @include "getTime"
--- @include "fairQueue"

local stateKey, workersKey, usageKey = unpack(KEYS, fairQueue.KEY_COUNT + 1)
local report = cjson.decode(ARGV[1])
local limits, now = report.limits, getTimeMs()
local currentSecond = math.floor(now / 1000)

local MIN_PROBE_INTERVAL_MS, MAX_PROBE_INTERVAL_MS = 1500, 5000
local RAMP_DOUBLING_MS, RAMP_DURATION_MS, RAMP_BASE_AFTER_OUTAGE = 1000, 15000, 8
local MIN_PAUSE_MS = 1000
-- Workers that had requests in flight at a refusal have reported them within this time.
local LATE_REPORT_MS = 2000
local DEQUEUE_TIMEOUT_MS = 5000
local IDLE_TIMEOUT_MS = 60000
-- A minute, and a margin for the time between a grant and its request.
local USAGE_WINDOW_SECONDS = 61
local KEY_TTL_MS = 86400000

local function readHash(key)
  local reply, fields = redis.call('HGETALL', key), {}
  for index = 1, #reply, 2 do fields[reply[index]] = reply[index + 1] end
  return fields
end

local state = cjson.decode(redis.call('GET', stateKey) or '{}')

-- The permits of all live workers, and whether this worker had any on record.
local function countPermits()
  local permitCount, isKnownWorker = report.permitCount, false
  for workerId, value in pairs(readHash(workersKey)) do
    local count, expiresAt = unpack(cjson.decode(value))
    if expiresAt < now then
      redis.call('HDEL', workersKey, workerId)
    elseif workerId == report.workerId then
      isKnownWorker = true
    else
      permitCount = permitCount + count
    end
  end
  return permitCount, isKnownWorker
end
local permitCount, isKnownWorker = countPermits()

local function updateBreaker()
  if report.closesBreaker and state.openedAt then
    state.openedAt, state.nextProbeAt, state.probeCount = nil, nil, nil
    state.rampStartsAt, state.rampBase = now, RAMP_BASE_AFTER_OUTAGE
  elseif report.opensBreaker and not state.openedAt then
    state.openedAt, state.nextProbeAt, state.probeCount = now, now + MIN_PROBE_INTERVAL_MS, 0
  elseif report.returnsProbe and state.openedAt then
    state.nextProbeAt = now
  end
end

-- A refusal shows that the provider is full, so the requests that it still holds are its limit. Successes at that
-- limit raise it, slowly at first. If it holds none, its limit is on the rate: requests pause, and then ramp up.
local function updateLearnedLimit()
  local pauseMs = report.pauseMs
  if report.successCount > 0 then state.succeededAt = now end
  if report.isRefused then
    state.limit, state.refusedAt, state.successStreak, state.rampStartsAt = math.max(1, permitCount), now, 0, nil
    if permitCount == 0 then pauseMs = math.max(pauseMs, MIN_PAUSE_MS) end
  elseif state.limit and not isKnownWorker and now - state.refusedAt < LATE_REPORT_MS then
    state.limit = state.limit + report.permitCount
  elseif state.limit and permitCount + report.successCount >= math.floor(state.limit) then
    state.successStreak = state.successStreak + report.successCount
    state.limit = state.limit + report.successCount * math.min(1, state.successStreak / (2 * state.limit + 20))
  end
  if pauseMs > 0 then
    state.pausedUntil = math.max(state.pausedUntil or 0, now + pauseMs)
    state.limit, state.rampStartsAt, state.rampBase = nil, state.pausedUntil, 1
  end
end

local hasUsageLimit = limits.requestsPerMinute or limits.tokensPerMinute
local function readUsage()
  local usage = { requests = 0, tokens = 0 }
  if not hasUsageLimit then return usage end
  for _, correction in ipairs(report.usageCorrections) do
    redis.call('HINCRBY', usageKey, 'requests:' .. correction.second, correction.requests)
    redis.call('HINCRBY', usageKey, 'tokens:' .. correction.second, correction.tokens)
  end
  for field, count in pairs(readHash(usageKey)) do
    local unit, second = string.match(field, '(%a+):(%d+)')
    if tonumber(second) < currentSecond - USAGE_WINDOW_SECONDS then
      redis.call('HDEL', usageKey, field)
    else
      usage[unit] = usage[unit] + count
    end
  end
  return usage
end

updateBreaker()
updateLearnedLimit()
fairQueue.applyChanges(report.resumedSessions, report.delayedRequests, now)
for _, request in ipairs(report.reservedRequests) do fairQueue.reserveEntry(request, now + report.leaseMs) end
local usage = readUsage()

local function findDenialCause(tokens)
  if state.openedAt and now < state.nextProbeAt then return 'outage' end
  if now < (state.pausedUntil or 0) then return state.openedAt and 'outage' or 'learned-limit' end
  if not state.openedAt then
    local rampLimit = state.rampStartsAt and state.rampBase * 2 ^ ((now - state.rampStartsAt) / RAMP_DOUBLING_MS)
    if permitCount + 1 > math.min(state.limit or math.huge, rampLimit or math.huge) then return 'learned-limit' end
  end
  -- A request that exceeds the token limit by itself goes alone.
  local exceedsTokens = usage.tokens > 0 and usage.tokens + tokens > (limits.tokensPerMinute or math.huge)
  local exceedsRequests = usage.requests >= (limits.requestsPerMinute or math.huge)
  if exceedsTokens or exceedsRequests or permitCount >= (limits.concurrency or math.huge) then return 'configured-limit' end
end

local function grantPermit(tokens)
  permitCount, usage.requests, usage.tokens = permitCount + 1, usage.requests + 1, usage.tokens + tokens
  if hasUsageLimit then
    redis.call('HINCRBY', usageKey, 'requests:' .. currentSecond, 1)
    redis.call('HINCRBY', usageKey, 'tokens:' .. currentSecond, tokens)
  end
  if state.openedAt then
    local intervalMs = math.min(MAX_PROBE_INTERVAL_MS, math.max(MIN_PROBE_INTERVAL_MS, (now - state.openedAt) / 60))
    state.nextProbeAt, state.probeCount = now + intervalMs, state.probeCount + 1
  end
end

-- Probes rotate through the next, the last and a random session, so no history that always fails keeps it open.
local PROBE_SELECTORS = { fairQueue.peekNext, fairQueue.peekLast, fairQueue.peekRandom }
local function peekQueue() return PROBE_SELECTORS[state.openedAt and state.probeCount % 3 + 1 or 1]() end

local grantedCount, dequeuedRequests, denialCause = 0, {}, nil
while true do
  local direct = report.requests[grantedCount + 1]
  local queued = #dequeuedRequests < report.resumeCapacity and peekQueue() or nil
  local takesQueuedTurn = direct and queued and direct.tenant == queued.tenant and direct.priority <= queued.priority
  local request = (takesQueuedTurn or state.openedAt) and direct or queued or direct
  denialCause = request and findDenialCause(request.tokens)
  if not request or denialCause then break end

  grantPermit(request.tokens)
  if request == direct then
    grantedCount = grantedCount + 1
    if takesQueuedTurn then fairQueue.takeTurn(request) end
  else
    fairQueue.dequeueEntry(request, now + DEQUEUE_TIMEOUT_MS)
    table.insert(dequeuedRequests, request)
  end
end

local hasWaitingRuns = not fairQueue.isEmpty()
local function removeExpiredState()
  if now >= (state.pausedUntil or 0) then state.pausedUntil = nil end
  if now > (state.rampStartsAt or 0) + RAMP_DURATION_MS then state.rampStartsAt, state.rampBase = nil, nil end
  if hasWaitingRuns then return end
  if state.limit and now > state.refusedAt + IDLE_TIMEOUT_MS then state.limit = nil end
  if state.openedAt and now > state.nextProbeAt + IDLE_TIMEOUT_MS then state.openedAt = nil end
end
removeExpiredState()

local isRestricted = (state.openedAt or state.limit or state.rampStartsAt or hasWaitingRuns) and true or false
if isRestricted then redis.call('SET', stateKey, cjson.encode(state)) else redis.call('DEL', stateKey) end
local ownPermitCount = report.permitCount + grantedCount + #dequeuedRequests
redis.call('HSET', workersKey, report.workerId, cjson.encode({ ownPermitCount, now + report.leaseMs }))
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, KEY_TTL_MS) end

return cjson.encode({
  isRestricted = isRestricted,
  isOpen = state.openedAt ~= nil,
  learnedLimit = state.limit and math.floor(state.limit),
  isResponding = now - (state.succeededAt or 0) < IDLE_TIMEOUT_MS,
  second = currentSecond,
  grantedCount = grantedCount,
  denialCause = denialCause,
  dequeuedRequests = dequeuedRequests[1] and dequeuedRequests,
})
