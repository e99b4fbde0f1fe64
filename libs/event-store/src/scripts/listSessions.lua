--[[
  Finds the sessions of one shard that match a filter, latest activity first.

  Input:
    KEYS[1] the shard's directory (hash)
    KEYS[2] the shard's deadlines (sorted set)
    KEYS[3] the shard's migration guard
    KEYS[4...] the indexes to list (sorted sets): each session's last activity, in microseconds

    ARGV[1] `ShardQuery` (see session-list.repository.ts), as JSON

  Output:
    { for each index: { the activity at which a probe stopped or nil, { key, activity, key, activity, ... } } }
]]
--- @include "sessionFilter"

local directoryKey, deadlinesKey = unpack(KEYS)
local FIRST_INDEX_KEY = 4
local query = cjson.decode(ARGV[1])
local cursor, limit = query.cursor, query.limit
local filter = createFilter(directoryKey, query)

-- For a few sessions.
local function sortByActivity(indexKey, sessionKeys)
  local entries, page, cursorUs = {}, {}, tonumber(cursor) or math.huge
  visitScores(indexKey, sessionKeys, function(sessionKey, score)
    local activityUs = tonumber(score)
    if activityUs < cursorUs then entries[#entries + 1] = { sessionKey, score, activityUs } end
  end)
  table.sort(entries, function(a, b) return a[3] > b[3] end)
  for index = 1, math.min(#entries, limit) do page[2 * index - 1], page[2 * index] = unpack(entries[index], 1, 2) end
  return { false, page }
end

-- Tests up to `scanCount` sessions from `rank`.
local function scanIndex(indexKey, rank, scanCount, isMatch)
  local page, lastRank, lastKey = {}, rank + scanCount - 1, nil
  for chunkRank = rank, lastRank, CHUNK_SIZE do
    local sessionKeys = redis.call('ZRANGE', indexKey, chunkRank, math.min(chunkRank + CHUNK_SIZE - 1, lastRank), 'REV')
    for index = 1, #sessionKeys do
      lastKey = sessionKeys[index]
      if isMatch(lastKey) then
        page[#page + 1] = lastKey
        page[#page + 1] = redis.call('ZSCORE', indexKey, lastKey)
        if #page == 2 * limit then return page end
      end
    end
  end
  return page, lastKey
end

local function listIndex(indexKey)
  if query.runLeaseMs then return sortByActivity(indexKey, getRunningKeys(deadlinesKey, query, filter)) end
  if not filter then
    return { false, redis.call('ZRANGE', indexKey, '(' .. cursor, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, limit, 'WITHSCORES') }
  end

  local rank = redis.call('ZCOUNT', indexKey, cursor, '+inf')
  local remainingCount = redis.call('ZCARD', indexKey) - rank
  if query.probeCount and remainingCount > query.probeCount then
    local page, lastKey = scanIndex(indexKey, rank, query.probeCount, filter.isMatch)
    return { lastKey and redis.call('ZSCORE', indexKey, lastKey) or false, page }
  end
  if query.probeCount or filter.isLookupCheaper(remainingCount) then
    return { false, (scanIndex(indexKey, rank, remainingCount, filter.isMatch)) }
  end

  -- Sorting a session costs about eight times as much as passing it in the index.
  local matchingKeys = filter.getMatchingKeys()
  if #matchingKeys * 8 < remainingCount then return sortByActivity(indexKey, matchingKeys) end
  local isMatching = {}
  for index = 1, #matchingKeys do isMatching[matchingKeys[index]] = true end
  return { false, (scanIndex(indexKey, rank, remainingCount, function(sessionKey) return isMatching[sessionKey] end)) }
end

local replies = {}
for index = FIRST_INDEX_KEY, #KEYS do replies[#replies + 1] = listIndex(KEYS[index]) end
return replies
