--[[
  Compares a shard's directory with its sessions, if their numbers differ. Only an earlier version causes that.

  Input:
    KEYS[1] the shard's directory (hash)
    KEYS[2] the shard's activity index (sorted set)
    KEYS[3] the shard's index of archived sessions (sorted set)

    ARGV[1] 1 to compare only the numbers

  Output:
    nil if the numbers are equal, otherwise { { the sessions without a record, and records without a session }, { the archived sessions without a record } }
]]
local directoryKey, activityKey, archivedKey = unpack(KEYS)
local isCheckOnly = ARGV[1] == '1'

local recordCount = tonumber(redis.call('HGET', directoryKey, 'count')) or 0
if recordCount == redis.call('ZCARD', activityKey) + redis.call('ZCARD', archivedKey) then return nil end
if isCheckOnly then return { {}, {} } end

local hasRecord = {}
for _, bucket in ipairs(redis.call('HVALS', directoryKey)) do
  for sessionKey in string.gmatch(bucket, '\255([^\254]*)') do hasRecord[sessionKey] = true end
end

local function getKeysWithoutRecord(indexKey)
  local sessionKeys = {}
  for _, sessionKey in ipairs(redis.call('ZRANGE', indexKey, 0, -1, 'REV')) do
    if not hasRecord[sessionKey] then sessionKeys[#sessionKeys + 1] = sessionKey end
    hasRecord[sessionKey] = nil
  end
  return sessionKeys
end

local sessionKeys, archivedKeys = getKeysWithoutRecord(activityKey), getKeysWithoutRecord(archivedKey)
for sessionKey in pairs(hasRecord) do sessionKeys[#sessionKeys + 1] = sessionKey end
return { sessionKeys, archivedKeys }
