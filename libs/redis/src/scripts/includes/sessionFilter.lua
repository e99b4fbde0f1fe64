--- @include "getTime"
--- @include "sessionIndex"

-- A scan of the directory costs at least this many lookups, and one for every `RECORDS_PER_LOOKUP` records.
local MIN_SCAN_LOOKUPS, RECORDS_PER_LOOKUP = 256, 6
local CHUNK_SIZE = 512

local function readRecord(directoryKey, sessionKey)
  local bucket = redis.call('HGET', directoryKey, getBucketField(sessionKey)) or ''
  local first, last = findRecord(bucket, sessionKey)
  return first and string.sub(bucket, first, last)
end

-- Returns nil if the `EncodedFilter` (see index-update.ts) matches every session.
local function createFilter(directoryKey, query)
  local find, sub = string.find, string.sub
  -- A record matches if it contains one substring of each condition.
  local conditions, scope = {}, query.tenant and '\253' .. query.tenant .. '\252'
  if query.search then table.insert(conditions, { query.search }) end
  if query.prefix then table.insert(conditions, { '\255' .. query.prefix }) end
  if query.agents then
    local substrings = {}
    for index, agent in ipairs(query.agents) do substrings[index] = (scope or '\252') .. agent .. RECORD_END end
    table.insert(conditions, substrings)
  elseif scope then
    table.insert(conditions, { scope })
  end
  if #conditions == 0 then return nil end

  -- The least position by which every condition has occurred since `first`, if there is one.
  local function findConditions(records, first)
    local latest = 0
    for conditionIndex = 1, #conditions do
      local substrings, earliest = conditions[conditionIndex], nil
      for index = 1, #substrings do
        local position = find(records, substrings[index], first, true)
        if position and (not earliest or position < earliest) then earliest = position end
      end
      if not earliest then return nil end
      if earliest > latest then latest = earliest end
    end
    return latest
  end
  if #conditions == 1 and #conditions[1] == 1 then
    -- The usual case, without the loops.
    local substring = conditions[1][1]
    findConditions = function(records, first) return (find(records, substring, first, true)) end
  end

  local filter, matchingKeys = {}, nil

  function filter.isMatch(sessionKey)
    local record = readRecord(directoryKey, sessionKey)
    return record and findConditions(record, 1)
  end

  -- Whether `isMatch` on each of `sessionCount` sessions costs less than `getMatchingKeys`.
  function filter.isLookupCheaper(sessionCount)
    if sessionCount <= MIN_SCAN_LOOKUPS then return true end
    return sessionCount * RECORDS_PER_LOOKUP <= tonumber(redis.call('HGET', directoryKey, 'count') or 0)
  end

  function filter.getMatchingKeys()
    if matchingKeys then return matchingKeys end
    matchingKeys = {}
    local matchCount = 0
    for _, bucket in ipairs(redis.call('HVALS', directoryKey)) do
      local first, position = 1, findConditions(bucket, 1)
      -- The field `count` has no record.
      local last = position and find(bucket, RECORD_END, 1, true)
      while last do
        if position <= last then
          matchCount = matchCount + 1
          matchingKeys[matchCount] = sub(bucket, first + 1, find(bucket, '\254', first, true) - 1)
        end
        repeat
          first, last = last + 1, find(bucket, RECORD_END, last + 1, true)
        until not last or last >= position
        position = last and findConditions(bucket, first)
        if not position then break end
      end
    end
    return matchingKeys
  end

  return filter
end

-- Calls `visit` with each of `sessionKeys` that the index has, and its score.
local function visitScores(indexKey, sessionKeys, visit)
  for offset = 0, #sessionKeys - 1, CHUNK_SIZE do
    local scores = redis.call('ZMSCORE', indexKey, unpack(sessionKeys, offset + 1, math.min(offset + CHUNK_SIZE, #sessionKeys)))
    for index = 1, #scores do
      if scores[index] then visit(sessionKeys[offset + index], scores[index]) end
    end
  end
end

-- A running session's deadline is its lease, so no commit pays for an index of them.
local function getRunningKeys(deadlinesKey, query, filter)
  local runningKeys = {}
  for _, sessionKey in ipairs(redis.call('ZRANGE', deadlinesKey, getTimeMs(), getTimeMs() + query.runLeaseMs, 'BYSCORE')) do
    local hasOwner = (redis.call('HGET', query.metaPrefix .. sessionKey, 'owner') or '') ~= ''
    if hasOwner and (not filter or filter.isMatch(sessionKey)) then runningKeys[#runningKeys + 1] = sessionKey end
  end
  return runningKeys
end
