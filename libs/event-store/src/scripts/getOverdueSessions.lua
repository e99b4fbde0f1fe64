#!lua flags=allow-oom
--[[
  Finds the sessions of one shard that are overdue for a worker: a lease has expired, or a wake-up job was lost.

  After an outage every lease has expired, so its owner first gets a grace period to renew it. An outage is a gap in
  the sweeps of all workers together, so a worker that has just started or reconnected need not wait by itself.

  Input:
    KEYS[1] the shard's deadlines (sorted set)
    KEYS[2] see `migrationGuardKey` in keys.ts
    KEYS[3] the shard's sweep history (string)

    ARGV[1] the prefix of the shard's meta keys
    ARGV[2] the maximum number of sessions, and of further expired leases behind them
    ARGV[3] the prefix of the shard's logs
    ARGV[4] the milliseconds by which an unreadable session is postponed
    ARGV[5] the prefix of the shard's crash attributions
    ARGV[6] the lease duration, in milliseconds
    ARGV[7] the interval between renewals, in milliseconds
    ARGV[8] the grace period, in milliseconds, which is also the shortest gap that is an outage
    ARGV[9] the interval between sweeps, in milliseconds

  Output:
    { the sessions, the milliseconds until another lease can be taken over, or ARGV[9] if that is less }
    The longest overdue is first. Each is { key, the owner whose lease has expired or '', its attribution or '' }
]]
--- @include "getTime"

local deadlinesKey, _, historyKey = unpack(KEYS)
local metaPrefix, limit, logPrefix, retryDelayMs, attributionPrefix = unpack(ARGV)
limit = tonumber(limit)
local leaseMs, renewalIntervalMs, graceMs = tonumber(ARGV[6]), tonumber(ARGV[7]), tonumber(ARGV[8])
local nextSweepInMs = tonumber(ARGV[9])
local HISTORY_TTL_MS = 60000
local SCAN_COUNT, LOOKAHEAD_COUNT = 512, 8
local now = getTimeMs()

-- A shard without leases needs no history, so an idle service writes nothing.
if redis.call('ZCOUNT', deadlinesKey, '-inf', now + leaseMs) == 0 then return { {}, nextSweepInMs } end

local function saveHistory(history) redis.call('SET', historyKey, cjson.encode(history), 'PX', HISTORY_TTL_MS) end

-- The current period without an outage began at `startedAt`. The one before it is `previous`.
local function updateHistory()
  local json = redis.pcall('GET', historyKey)
  local history = type(json) == 'string' and cjson.decode(json) or { startedAt = 0, sweptAt = 0 }
  local gapMs = now - history.sweptAt
  if gapMs >= 0 and gapMs < renewalIntervalMs / 2 then return history end
  if gapMs < 0 or gapMs > graceMs then
    history = { startedAt = now, previous = { startedAt = history.startedAt, sweptAt = math.min(history.sweptAt, now) } }
  end
  history.sweptAt = now
  saveHistory(history)
  return history
end
local history = updateHistory()

-- The time by which a renewal was already late before the outage counts towards the grace period.
local function getTakeoverTime(expiresAt)
  local renewalDueAt = math.max(expiresAt - leaseMs, history.previous.startedAt) + renewalIntervalMs
  return math.max(expiresAt, history.startedAt + graceMs - math.max(0, history.previous.sweptAt - renewalDueAt))
end

local overdueSessions = {}

-- Returns true if the session has an owner. One that has none is listed only if `includesOwnerless`.
local function visitSession(sessionKey, deadline, includesOwnerless)
  local meta = redis.pcall('HMGET', metaPrefix .. sessionKey, 'head', 'owner')
  local head, owner = unpack(meta)
  local hasOwner = (owner or '') ~= ''
  if not hasOwner and not includesOwnerless then return false end
  if meta.err or redis.pcall('XRANGE', logPrefix .. sessionKey, '0-1', '0-1').err then
    -- It cannot be claimed, and would otherwise stay ahead of the shard's other sessions.
    redis.call('ZADD', deadlinesKey, now + retryDelayMs, sessionKey)
  elseif not head then
    redis.call('ZREM', deadlinesKey, sessionKey)
  elseif not hasOwner then
    table.insert(overdueSessions, { sessionKey, '', '' })
  elseif getTakeoverTime(deadline) > now then
    nextSweepInMs = math.min(nextSweepInMs, getTakeoverTime(deadline) - now)
  else
    table.insert(overdueSessions, { sessionKey, owner, redis.call('GET', attributionPrefix .. owner) or '' })
  end
  return hasOwner
end

local function readDeadlines(minimum, offset, count)
  return redis.call('ZRANGE', deadlinesKey, minimum, now, 'BYSCORE', 'LIMIT', offset, count, 'WITHSCORES')
end

-- Finds the leases behind a backlog. No entry up to `history.scannedTo` is one, so each other entry is read once.
local function scanForLeases(hasOwnerByKey)
  local minimum = '(' .. (history.scannedTo or 0)
  local lastEntry = readDeadlines(minimum, SCAN_COUNT, 1)
  -- The range ends between two deadlines, because many timers can have the same one.
  local maximum = math.min(tonumber(lastEntry[2]) or now, now - 1)
  local deadlines = redis.call('ZRANGE', deadlinesKey, minimum, maximum, 'BYSCORE', 'WITHSCORES')
  local scannedTo, leaseCount = maximum, 0
  for index = 1, #deadlines, 2 do
    local sessionKey, deadline = deadlines[index], tonumber(deadlines[index + 1])
    local hasOwner = hasOwnerByKey[sessionKey]
    if hasOwner == nil then hasOwner = visitSession(sessionKey, deadline, false) end
    if hasOwner then scannedTo, leaseCount = math.min(scannedTo, deadline - 1), leaseCount + 1 end
    if leaseCount == limit then break end
  end
  history.scannedTo = scannedTo
  saveHistory(history)
end

local deadlines, hasOwnerByKey = readDeadlines('-inf', 0, limit), {}
for index = 1, #deadlines, 2 do
  hasOwnerByKey[deadlines[index]] = visitSession(deadlines[index], tonumber(deadlines[index + 1]), true)
end
if #deadlines == 2 * limit then scanForLeases(hasOwnerByKey) end

-- A live owner's lease is never this close to its end.
local upcoming =
  redis.call('ZRANGE', deadlinesKey, '(' .. now, now + nextSweepInMs, 'BYSCORE', 'LIMIT', 0, LOOKAHEAD_COUNT, 'WITHSCORES')
for index = 1, #upcoming, 2 do visitSession(upcoming[index], tonumber(upcoming[index + 1]), false) end
return { overdueSessions, nextSweepInMs }
