--[[
  Counts the sessions of one shard that match a filter, by status.

  Input:
    KEYS[1] the shard's directory (hash)
    KEYS[2] the shard's deadlines (sorted set)
    KEYS[3] the shard's migration guard
    KEYS[4...] the indexes of statuses (sorted sets)

    ARGV[1] `ShardQuery` (see session-list.repository.ts), as JSON

  Output:
    { the count in each index, ..., the count of running sessions }
]]
--- @include "sessionFilter"

local directoryKey, deadlinesKey = unpack(KEYS)
local FIRST_INDEX_KEY = 4
local query = cjson.decode(ARGV[1])
local filter = createFilter(directoryKey, query)

local function countMatches(indexKey)
  local sessionCount, matchCount = redis.call('ZCARD', indexKey), 0
  if not filter or sessionCount == 0 then return sessionCount end
  if not filter.isLookupCheaper(sessionCount) then
    visitScores(indexKey, filter.getMatchingKeys(), function() matchCount = matchCount + 1 end)
    return matchCount
  end
  for _, sessionKey in ipairs(redis.call('ZRANGE', indexKey, 0, -1)) do
    if filter.isMatch(sessionKey) then matchCount = matchCount + 1 end
  end
  return matchCount
end

local counts = {}
for index = FIRST_INDEX_KEY, #KEYS do counts[#counts + 1] = countMatches(KEYS[index]) end
counts[#counts + 1] = #getRunningKeys(deadlinesKey, query, filter)
return counts
