--[[
  Writes one piece of a session to staging keys, which expire. The last piece renames them into place: over the stub
  that names the archive file or, for an import, under an unused key. Idempotent.

  Input:
    KEYS[1] the shard's activity index (sorted set)
    KEYS[2] the shard's index of archived sessions (sorted set)
    KEYS[3] this attempt's progress (hash)
    KEYS[4...] meta, the log and the session's parts, each followed by this attempt's staging key for it

    ARGV[1] the session key
    ARGV[2] its version
    ARGV[3] the archive file that it comes from, or '' for an import
    ARGV[4] the number of this piece, from 1
    ARGV[5] the number of pieces
    ARGV[6] `IndexUpdate` (see index-update.ts), as JSON
    ARGV[7...] for each write: the key's type, its index in KEYS, the entry id or field name, and the value

  Output:
    'staged' the next piece may follow
    'stored' the session is complete
    'superseded' the key is in use, or no longer names the archive file
    'expired' an earlier piece is missing
]]
--- @include "getTime"
--- @include "sessionIndex"

local activityKey, archivedKey, progressKey, metaKey = unpack(KEYS)
local sessionKey, version, fileName = unpack(ARGV, 1, 3)
local pieceNumber, pieceCount = tonumber(ARGV[4]), tonumber(ARGV[5])
local indexUpdate = cjson.decode(ARGV[6])
local FIRST_STAGING_KEY, FIRST_WRITE_ARGUMENT = 5, 7
local STAGING_TTL_MS = 60000

local stagingKeys = {}
for index = FIRST_STAGING_KEY, #KEYS, 2 do stagingKeys[#stagingKeys + 1] = KEYS[index] end
local function countStagingKeys() return redis.call('EXISTS', unpack(stagingKeys)) end

local function writePiece()
  for index = FIRST_WRITE_ARGUMENT, #ARGV, 4 do
    local keyType, keyIndex, name, value = unpack(ARGV, index, index + 3)
    local key = KEYS[tonumber(keyIndex)]
    if keyType == 'stream' then
      redis.call('XADD', key, name, 'events', value)
    elseif keyType == 'hash' then
      redis.call('HSET', key, name, value)
    else
      redis.call('RPUSH', key, value)
    end
  end
end

local head, archiveFile = unpack(redis.call('HMGET', metaKey, 'head', 'archived'))
local isImport = fileName == ''
if isImport and head then return head == version and 'stored' or 'superseded' end
if not isImport and fileName ~= archiveFile then return 'superseded' end

local progress = redis.call('HMGET', progressKey, 'pieceCount', 'keyCount')
local stagedPieceCount, stagedKeyCount = tonumber(progress[1]) or 0, tonumber(progress[2]) or 0
if pieceNumber <= stagedPieceCount then return 'staged' end
-- A failover can lose a piece, and a volatile-* eviction policy a single staging key.
if pieceNumber ~= stagedPieceCount + 1 or countStagingKeys() ~= stagedKeyCount then return 'expired' end

writePiece()
redis.call('HSET', progressKey, 'pieceCount', pieceNumber, 'keyCount', countStagingKeys())
for _, key in ipairs({ progressKey, unpack(stagingKeys) }) do redis.call('PEXPIRE', key, STAGING_TTL_MS) end
if pieceNumber < pieceCount then return 'staged' end

-- The indexes come first: if one has the wrong type, the session is left as it was.
local activityUs = redis.call('ZSCORE', archivedKey, sessionKey) or getTimeUs()
local writeIndexes = prepareIndexUpdate(indexUpdate, sessionKey)
redis.call('ZADD', activityKey, activityUs, sessionKey)
writeIndexes(activityUs)
redis.call('ZREM', archivedKey, sessionKey)
redis.call('UNLINK', progressKey)
for index = FIRST_STAGING_KEY, #KEYS, 2 do
  if redis.call('PERSIST', KEYS[index]) == 1 then redis.call('RENAME', KEYS[index], KEYS[index - 1]) end
end
if archiveFile then redis.call('HSET', metaKey, 'restoredFrom', fileName, 'restoredAt', getTimeUs()) end
return 'stored'
