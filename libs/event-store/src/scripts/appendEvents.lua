--[[
  Appends one entry to a session's log, if the log is at the expected version.
  That check is also the fence: a take-over is an entry, so a worker that has lost its run holds a stale version.
  Idempotent.

  Input:
    KEYS[1] log (stream), and the channel on which its entries are published
    KEYS[2] meta (hash)
    KEYS[3] the shard's deadlines (sorted set)
    KEYS[4] the channel of the session's deltas
    KEYS[5] the shard's activity index (sorted set)
    KEYS[6] files (hash)
    KEYS[7] thread (list)

    ARGV[1] `AppendOptions` (see append.ts), as JSON
    ARGV[2] the entry's events, as JSON
    ARGV[3] the same compressed, or '' if the JSON is to be stored
    ARGV[4] a snapshot of the state after them, or ''
    ARGV[5...] the id and the bytes of each attachment

  Output:
    { 'stored', delta subscriber count }
    { 'conflict', 1 if the log has the expected version, snapshot or nil, the first entries after it, 1 if a snapshot is missing }
    { 'duplicate', the message ids that the log already has }
    { 'archived' } the session must be restored first
    { 'wait' } another writer has priority
    { 'out-of-memory' } Redis is at maxmemory, and `isMemoryLimited` is set
]]
--- @include "createFeed"
--- @include "getTime"
--- @include "pubSub"
--- @include "sessionIndex"

local logKey, metaKey, deadlinesKey, deltasChannel, activityKey, filesKey, threadKey = unpack(KEYS)
local options, events, compressedEvents, snapshot = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
local storedEvents = compressedEvents == '' and events or compressedEvents
local FIRST_FILE_ARGUMENT = 5

local EMPTY_VERSION = '0-0'
local WRITER_PRIORITY_MS = 250
local MAX_REPLAYED_EVENTS = 256
-- Keep equal to `CONFLICT_PAGE_SIZE` in event-store.repository.ts.
local CONFLICT_PAGE_SIZE = 1000

local function getVersionSeq(version) return tonumber(string.match(version, '^%d+')) end
local function hasVersion(version) return #redis.call('XRANGE', logKey, version, version) > 0 end

local function createConflictReply(head)
  local isKnown = options.expectedVersion == EMPTY_VERSION or hasVersion(options.expectedVersion)
  local fromVersion, state = isKnown and options.expectedVersion or EMPTY_VERSION, false
  local schemaVersion, snapshotId = unpack(redis.call('HMGET', metaKey, 'snapshotVersion', 'snapshotId'))
  local hasSnapshot = tonumber(schemaVersion) == options.snapshotVersion

  if hasSnapshot and getVersionSeq(snapshotId) - getVersionSeq(fromVersion) > MAX_REPLAYED_EVENTS then
    fromVersion, state = snapshotId, redis.call('HGET', metaKey, 'snapshotState')
  end
  -- The snapshot's own entry is included, to give its version.
  local entries = redis.call('XRANGE', logKey, state and fromVersion or '(' .. fromVersion, '+', 'COUNT', CONFLICT_PAGE_SIZE)
  local isSnapshotMissing = not hasSnapshot and getVersionSeq(head) > MAX_REPLAYED_EVENTS
  return { 'conflict', isKnown and 1 or 0, state, entries, isSnapshotMissing and 1 or 0 }
end

-- A snapshot is only a cache, so a failure to store it is ignored.
-- 0.1.0's own snapshot fields are left, because its processes read them during a rolling upgrade.
local function saveSnapshot(version)
  if snapshot == '' then return end
  redis.pcall('HSET', metaKey, 'snapshotVersion', options.snapshotVersion, 'snapshotId', version, 'snapshotState', snapshot)
end

local head, archiveFile, priorityWriter, priorityUntil =
  unpack(redis.call('HMGET', metaKey, 'head', 'archived', 'favoured', 'favouredUntil'))
if archiveFile then return { 'archived' } end
local mustWait = priorityWriter and priorityWriter ~= options.writerId and tonumber(priorityUntil) > getTimeMs()

-- Called only after the append, which Redis would no longer check against maxmemory after another write.
local function releasePriority()
  if priorityWriter and not mustWait then redis.call('HDEL', metaKey, 'favoured', 'favouredUntil') end
end

if (head or EMPTY_VERSION) ~= options.expectedVersion then
  if options.newVersion and hasVersion(options.newVersion) then return { 'stored', countSubscribers(deltasChannel) } end
  if options.requestsPriority and head and not mustWait then
    redis.pcall('HSET', metaKey, 'favoured', options.writerId, 'favouredUntil', getTimeMs() + WRITER_PRIORITY_MS)
  end
  return createConflictReply(head or EMPTY_VERSION)
end

local duplicateIds = {}
for messageId, field in pairs(options.uniqueFields or {}) do
  if redis.call('HEXISTS', metaKey, field) == 1 then duplicateIds[#duplicateIds + 1] = messageId end
end
if #duplicateIds > 0 then return { 'duplicate', duplicateIds } end

if not options.newVersion then
  if head then saveSnapshot(head) end
  releasePriority()
  return { 'stored', countSubscribers(deltasChannel) }
end
if mustWait then return { 'wait' } end

-- Redis does not roll back a script that fails, so each later write is checked for its key's type and permission here.
local function assertWritable(key, readCommand, writeCommand, ...)
  if readCommand then redis.call(readCommand, key) end
  if not redis.acl_check_cmd(writeCommand, key, ...) then
    error({ err = 'NOPERM The user has no permission to run ' .. writeCommand .. ' on a key of the session.' })
  end
end
local function assertIndexWritable(key, update)
  if update == 'never' then
    assertWritable(key, 'ZCARD', 'ZREM', '')
  elseif update then
    assertWritable(key, 'ZCARD', 'ZADD', '0', '')
  end
end
assertWritable(metaKey, nil, 'HSET', '', '')
if options.clearsHistory then assertWritable(filesKey, 'EXISTS', 'UNLINK', threadKey) end
if #ARGV >= FIRST_FILE_ARGUMENT then assertWritable(filesKey, 'HLEN', 'HSET', '', '') end
assertIndexWritable(activityKey, options.listItem)
assertIndexWritable(deadlinesKey, options.workerDeadlineInMs)
assertIndexWritable(options.undeliveredKey, options.deliveryDeadlineInMs)
assertIndexWritable(options.delayedKey, options.delayDeadlineInMs)

local privateUpdate = options.privateUpdate
if privateUpdate then
  assertWritable(privateUpdate.key, 'HLEN', 'HSET', '', '')
  for _, key in ipairs(privateUpdate.failedKeys) do assertWritable(key, 'HLEN', 'HSET', '', '') end
end

local function updatePrivateValues(update)
  for _, field in ipairs(update.failedFields) do
    local value = redis.call('HGET', update.key, field)
    if value then
      redis.call('HSET', update.failedKeys[1], field, value)
      redis.call('PEXPIRE', update.failedKeys[1], update.failedTtlMs)
    end
  end
  for _, key in ipairs(update.failedKeys) do
    for _, field in ipairs(update.resolvedFields) do redis.call('HDEL', key, field) end
  end
  for _, field in ipairs(update.removedFields) do redis.call('HDEL', update.key, field) end
  for _, entry in ipairs(update.savedEntries) do redis.call('HSET', update.key, entry[1], entry[2]) end
end

local index, writeIndexes = options.index, nil
if index then
  writeIndexes = prepareIndexUpdate(index, options.sessionKey)
  if index.directoryKey then assertWritable(index.directoryKey, nil, 'HSET', '', '') end
  for _, key in ipairs(index.addedKeys or {}) do assertIndexWritable(key, true) end
  for _, key in ipairs(index.removedKeys or {}) do assertIndexWritable(key, 'never') end
end

local function addUsageRow(rows, increment)
  for _, row in ipairs(rows) do
    if row[1] == increment[1] and row[2] == increment[2] then
      for column = 3, #row do row[column] = row[column] + increment[column] end
      return
    end
  end
  rows[#rows + 1] = increment
end

-- Summed before the append, so that an unreadable value stores nothing.
local usage, usageRows, isNewUsageDay = options.usage, nil, false
if usage then
  local storedRows = redis.call('HGET', usage.key, usage.day)
  usageRows, isNewUsageDay = storedRows and cjson.decode(storedRows) or {}, not storedRows
  for _, increment in ipairs(usage.rows) do addUsageRow(usageRows, increment) end
  assertWritable(usage.key, nil, 'HSET', '', '')
  assertIndexWritable(usage.tenantsKey, isNewUsageDay)
end

-- A process that has no feed configured still writes to one that exists, so that the feed has no gap.
local feed = options.feed
local isFeedMissing = feed and redis.call('XLEN', feed.key) == 0
if isFeedMissing and not feed.isConfigured then feed = nil end
if feed then
  assertWritable(feed.key, nil, 'XADD', '*', '', '')
  assertWritable(feed.eventsKey, 'HLEN', 'HSET', '', '')
end

local appendReply = redis.pcall('XADD', logKey, options.newVersion, 'events', storedEvents)
if appendReply.err then
  if not string.find(appendReply.err, 'OOM', 1, true) then return appendReply end
  if options.isMemoryLimited then return { 'out-of-memory' } end
  -- Accepted messages must still finish. After its first write, a script may exceed maxmemory.
  redis.call('HDEL', metaKey, 'favoured')
  redis.call('XADD', logKey, options.newVersion, 'events', storedEvents)
end
releasePriority()

if usage then redis.call('HSET', usage.key, usage.day, cjson.encode(usageRows)) end
if isNewUsageDay then redis.call('ZADD', usage.tenantsKey, 0, usage.tenant) end

if feed then
  if isFeedMissing then createFeed(feed.key) end
  local entryId = redis.call('XADD', feed.key, '*',
    'session', feed.sessionDigest, 'tenant', feed.tenant, 'events', feed.eventCount, 'bytes', #events)
  redis.call('HSET', feed.eventsKey, entryId, '[' .. feed.serializedSource .. ',' .. events .. ']')
end

if options.clearsHistory then
  local keptFiles = {}
  for _, fileId in ipairs(options.keptFileIds) do keptFiles[fileId] = redis.call('HGET', filesKey, fileId) or nil end
  redis.call('UNLINK', filesKey, threadKey)
  for fileId, bytes in pairs(keptFiles) do redis.call('HSET', filesKey, fileId, bytes) end
end
if #ARGV >= FIRST_FILE_ARGUMENT then redis.call('HSET', filesKey, unpack(ARGV, FIRST_FILE_ARGUMENT)) end
if privateUpdate then updatePrivateValues(privateUpdate) end

local metaFields = options.metaFields
if options.listItem then
  table.insert(metaFields, 'brief')
  table.insert(metaFields, options.listItem)
  redis.call('ZADD', activityKey, getTimeUs(), options.sessionKey)
end
if writeIndexes then writeIndexes(getTimeUs()) end
-- In chunks, because `unpack` is limited by Lua's stack size.
for startIndex = 1, #metaFields, 1000 do
  redis.call('HSET', metaKey, unpack(metaFields, startIndex, math.min(startIndex + 999, #metaFields)))
end
saveSnapshot(options.newVersion)

local function updateDeadline(key, deadlineInMs)
  if deadlineInMs == 'never' then
    redis.call('ZREM', key, options.sessionKey)
  elseif deadlineInMs then
    redis.call('ZADD', key, getTimeMs() + deadlineInMs, options.sessionKey)
  end
end
updateDeadline(deadlinesKey, options.workerDeadlineInMs)
updateDeadline(options.undeliveredKey, options.deliveryDeadlineInMs)
updateDeadline(options.delayedKey, options.delayDeadlineInMs)

if countSubscribers(logKey) <= (options.isSubscribed and 1 or 0) then return { 'stored', 0 } end
publishMessage(logKey, options.expectedVersion .. ' ' .. options.newVersion .. ' ' .. events)
return { 'stored', countSubscribers(deltasChannel) }
