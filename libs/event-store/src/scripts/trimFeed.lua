#!lua flags=allow-oom
--[[
  Removes a batch of expired commits from a shard's feed. The pointer of the last one stays, so a cursor has missed
  nothing exactly if the stream still has its entry. A feed that no process renews any longer is removed altogether.

  Input:
    KEYS[1] the shard's feed (stream)
    KEYS[2] its settings (hash)
    KEYS[3] see `migrationGuardKey` in keys.ts

    ARGV[1] the shard's `feedEventsPrefix`
    ARGV[2] how long an expired commit is kept, in milliseconds

  Output:
    1 if there may be more to remove, otherwise 0
]]
--- @include "createFeed"
--- @include "getTime"

local feedKey, settingsKey = unpack(KEYS)
local eventsPrefix, graceMs = unpack(ARGV)
local BATCH_SIZE = 500
-- Several renewal intervals, so that a short retention does not remove the feed during a restart.
local MIN_ABANDONED_MS = 600000

local retentionMs, renewedAt = unpack(redis.call('HMGET', settingsKey, 'retentionMs', 'renewedAt'))
if not retentionMs then return 0 end
local isAbandoned = getTimeMs() - renewedAt > math.max(tonumber(retentionMs), MIN_ABANDONED_MS)
local maxId = isAbandoned and '+' or math.max(0, getTimeMs() - retentionMs - graceMs)

local entries = redis.call('XRANGE', feedKey, '-', maxId, 'COUNT', BATCH_SIZE)
for _, entry in ipairs(entries) do
  local entryId, firstField, sessionDigest = entry[1], unpack(entry[2])
  if firstField ~= FEED_START_FIELD then redis.call('HDEL', eventsPrefix .. sessionDigest, entryId) end
end
if #entries > 1 then redis.call('XTRIM', feedKey, 'MINID', entries[#entries][1]) end
if #entries == BATCH_SIZE then return 1 end
if isAbandoned then redis.call('UNLINK', feedKey, settingsKey) end
return 0
