--[[
  A queue in which tenants take turns (start-time fair queueing). Each operation takes logarithmic time.

  An entry is a `FairQueueEntry` (see fair-queue.ts). A tenant's tag is the virtual time of its next turn: the lowest
  is served first, and advances by the entry's `step`. A dequeued entry returns unless it is acknowledged in time.

  Its keys are the script's first six, in the order of `FAIR_QUEUE_KEY_NAMES`:
    ready (sorted set): the tenants that can be served, by tag
    tags (sorted set): the tags of the other tenants, while they are ahead of the clock
    clock (string): the tag of the last turn
    members (sorted set): the waiting entries, in lexicographic order of tenant, priority and id
    entries (hash): each waiting or dequeued entry, by id
    dequeued (sorted set): the ids that await acknowledgement, by when they return
]]
local fairQueue = { KEY_COUNT = 6 }
do
  local readyKey, tagsKey, clockKey, membersKey, entriesKey, dequeuedKey = unpack(KEYS)
  local PRIORITY_DIGITS = 15

  -- The length comes first, so that no tenant's prefix starts with another's.
  local function getPrefix(tenant) return #tenant .. ':' .. tenant end
  local function getBound(tenant, priority) return getPrefix(tenant) .. string.format('%015.0f', priority) end
  local function getMember(entry) return getBound(entry.tenant, entry.priority) .. entry.id end

  local function getEntry(id)
    local json = redis.call('HGET', entriesKey, id)
    return json and cjson.decode(json)
  end

  local function parseMember(member)
    if not member then return nil end
    local length, tenantStart = string.match(member, '^(%d+):()')
    return getEntry(string.sub(member, tenantStart + length + PRIORITY_DIGITS))
  end

  local function findFirstMember(tenant, minPriority)
    local min, max = '[' .. getBound(tenant, minPriority or 0), '(' .. getPrefix(tenant) .. ':'
    return redis.call('ZRANGE', membersKey, min, max, 'BYLEX', 'LIMIT', 0, 1)[1]
  end

  local function isWaiting(entry) return entry and redis.call('ZSCORE', membersKey, getMember(entry)) end

  local function markReady(tenant)
    if redis.call('ZSCORE', readyKey, tenant) then return end
    local tag = redis.call('ZSCORE', tagsKey, tenant)
    if tag then redis.call('ZREM', tagsKey, tenant) end
    redis.call('ZADD', readyKey, tag or redis.call('GET', clockKey) or 0, tenant)
  end

  function fairQueue.isEmpty() return redis.call('EXISTS', membersKey, dequeuedKey) == 0 end
  function fairQueue.hasReadyTenant() return redis.call('EXISTS', readyKey) == 1 end
  function fairQueue.countEntries() return redis.call('ZCARD', membersKey) end
  function fairQueue.getReadyTenants(limit) return redis.call('ZRANGE', readyKey, 0, limit - 1) end

  function fairQueue.countEntriesBefore(tenant, priority)
    return redis.call('ZLEXCOUNT', membersKey, '[' .. getPrefix(tenant), '(' .. getBound(tenant, priority))
  end

  -- Returns { { tenant, number of waiting entries }, ... }.
  function fairQueue.countEntriesByTenant(limit)
    local counts, min = {}, '-'
    while #counts < limit do
      local entry = parseMember(redis.call('ZRANGE', membersKey, min, '+', 'BYLEX', 'LIMIT', 0, 1)[1])
      if not entry then break end
      local prefix = getPrefix(entry.tenant)
      min = '(' .. prefix .. ':'
      counts[#counts + 1] = { entry.tenant, redis.call('ZLEXCOUNT', membersKey, '[' .. prefix, min) }
    end
    return counts
  end

  function fairQueue.peekTenant(tenant, minPriority) return parseMember(findFirstMember(tenant, minPriority)) end
  function fairQueue.peekLast() return parseMember(redis.call('ZRANGE', membersKey, -1, -1)[1]) end
  function fairQueue.peekRandom() return parseMember(redis.call('ZRANDMEMBER', membersKey)) end

  function fairQueue.peekNext()
    local tenant = redis.call('ZRANGE', readyKey, 0, 0)[1]
    return tenant and fairQueue.peekTenant(tenant)
  end

  -- An id that is already waiting keeps its position, unless its tenant has changed.
  function fairQueue.enqueueEntry(entry)
    local previous = getEntry(entry.id)
    if previous and previous.tenant ~= entry.tenant then
      redis.call('ZREM', membersKey, getMember(previous))
      if not findFirstMember(previous.tenant) then redis.call('ZREM', readyKey, previous.tenant) end
    end
    if isWaiting(previous) then
      entry.priority = previous.priority
    else
      redis.call('ZADD', membersKey, 0, getMember(entry))
    end
    redis.call('HSET', entriesKey, entry.id, cjson.encode(entry))
    markReady(entry.tenant)
  end

  -- The tenant keeps its entries and its tag, and gets no turn until it is resumed or gets another entry.
  function fairQueue.suspendTenant(tenant)
    redis.call('ZADD', tagsKey, redis.call('ZSCORE', readyKey, tenant), tenant)
    redis.call('ZREM', readyKey, tenant)
  end

  function fairQueue.resumeTenant(tenant)
    if findFirstMember(tenant) then markReady(tenant) end
  end

  -- Charges a turn to the entry's tenant, which must be ready.
  function fairQueue.takeTurn(entry)
    local clock = redis.call('ZRANGE', readyKey, 0, 0, 'WITHSCORES')[2]
    redis.call('SET', clockKey, clock)
    redis.call('ZREMRANGEBYSCORE', tagsKey, '-inf', clock)
    redis.call('ZINCRBY', readyKey, entry.step, entry.tenant)
  end

  function fairQueue.dequeueEntry(entry, returnsAt)
    redis.call('ZREM', membersKey, getMember(entry))
    redis.call('ZADD', dequeuedKey, returnsAt, entry.id)
    if fairQueue.countEntries() == 0 then return redis.call('DEL', readyKey, tagsKey, clockKey) end
    fairQueue.takeTurn(entry)
    if not findFirstMember(entry.tenant) then fairQueue.suspendTenant(entry.tenant) end
  end

  -- The entry counts as dequeued, so it starts to wait at `returnsAt` unless it is enqueued or acknowledged sooner.
  function fairQueue.reserveEntry(entry, returnsAt)
    if isWaiting(getEntry(entry.id)) then return end
    redis.call('HSET', entriesKey, entry.id, cjson.encode(entry))
    redis.call('ZADD', dequeuedKey, returnsAt, entry.id)
  end

  function fairQueue.applyChanges(acknowledgedIds, newEntries, now)
    for _, id in ipairs(acknowledgedIds) do
      redis.call('ZREM', dequeuedKey, id)
      if not isWaiting(getEntry(id)) then redis.call('HDEL', entriesKey, id) end
    end
    for _, id in ipairs(redis.call('ZRANGE', dequeuedKey, '-inf', now, 'BYSCORE')) do
      redis.call('ZREM', dequeuedKey, id)
      fairQueue.enqueueEntry(getEntry(id))
    end
    for _, entry in ipairs(newEntries) do fairQueue.enqueueEntry(entry) end
  end
end
