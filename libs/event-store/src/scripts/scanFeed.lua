--[[
  Checks a reader's position in a shard's feed, and lists the pointers that follow it.

  Input:
    KEYS[1] the shard's feed (stream)

    ARGV[1] the id of the position's entry
    ARGV[2] 1 if the reader has only a part of that entry, which is then listed again
    ARGV[3] only this tenant's entries, or '' for all
    ARGV[4] the maximum number of entries to list; 0 only checks the position

  Output:
    { 'scanned', the last id that was scanned, 1 if more may follow, { { id, session digest, event count, bytes }, ... } }
    { 'expired' } commits after the position have been trimmed
    { 'lost' } the feed no longer has the position for another reason
]]
--- @include "createFeed"

local feedKey = KEYS[1]
local positionId, isPartial, tenant, maxMatches = ARGV[1], ARGV[2] == '1', ARGV[3], tonumber(ARGV[4])
-- So that a search for one tenant never blocks Redis.
local MAX_SCANNED_ENTRIES = 512

local function readFirstEntry(minId, maxId) return redis.call('XRANGE', feedKey, minId, maxId, 'COUNT', 1)[1] end

if not readFirstEntry(positionId, positionId) then
  local oldestEntry = readFirstEntry('-', '+')
  local isTrimmed = oldestEntry and oldestEntry[2][1] ~= FEED_START_FIELD and not readFirstEntry('-', positionId)
  return { isTrimmed and 'expired' or 'lost' }
end
-- The oldest entry's events have been trimmed.
if isPartial and readFirstEntry('-', '+')[1] == positionId then return { 'expired' } end
if maxMatches == 0 then return { 'scanned', positionId, 1, {} } end

local scanCount = tenant == '' and math.min(maxMatches, MAX_SCANNED_ENTRIES) or MAX_SCANNED_ENTRIES
local entries = redis.call('XRANGE', feedKey, (isPartial and '' or '(') .. positionId, '+', 'COUNT', scanCount)
local matches, lastId = {}, positionId
for _, entry in ipairs(entries) do
  local _, sessionDigest, _, entryTenant, _, eventCount, _, byteCount = unpack(entry[2])
  lastId = entry[1]
  if tenant == '' or tenant == entryTenant then
    matches[#matches + 1] = { lastId, sessionDigest, tonumber(eventCount), tonumber(byteCount) }
    if #matches == maxMatches then return { 'scanned', lastId, 1, matches } end
  end
end
return { 'scanned', lastId, #entries == scanCount and 1 or 0, matches }
