--[[
  A shard's directory is a hash of up to 256 buckets, and the field `count`. A bucket concatenates its sessions' records:

    \255 key \254 search text \253 tenant \252 agent \251

  UTF-8 has none of these bytes. A search thus reads 256 strings, where a field for each session would take seven times as long.
]]
local RECORD_END = '\251'

local function getBucketField(sessionKey) return string.sub(redis.sha1hex(sessionKey), 1, 2) end

-- Returns the positions of the record's first and last byte.
local function findRecord(bucket, sessionKey)
  local first = string.find(bucket, '\255' .. sessionKey .. '\254', 1, true)
  return first, first and string.find(bucket, RECORD_END, first, true)
end

-- Reads what an `IndexUpdate` (see index-update.ts) needs, and returns the function that writes it.
local function prepareIndexUpdate(update, sessionKey)
  local field, bucket, recordCount
  if update.directoryKey then
    field = getBucketField(sessionKey)
    local stored = redis.call('HMGET', update.directoryKey, field, 'count')
    bucket, recordCount = stored[1] or '', tonumber(stored[2]) or 0
    local first, last = findRecord(bucket, sessionKey)
    if first then bucket, recordCount = string.sub(bucket, 1, first - 1) .. string.sub(bucket, last + 1), recordCount - 1 end
    if update.label then
      local text, tenant, agent = unpack(update.label)
      bucket = bucket .. '\255' .. sessionKey .. '\254' .. text .. '\253' .. tenant .. '\252' .. agent .. RECORD_END
      recordCount = recordCount + 1
    end
  end

  return function(activityUs)
    if recordCount == 0 then
      redis.call('UNLINK', update.directoryKey)
    elseif field then
      redis.call('HSET', update.directoryKey, field, bucket, 'count', recordCount)
    end
    for _, key in ipairs(update.addedKeys or {}) do redis.call('ZADD', key, activityUs, sessionKey) end
    for _, key in ipairs(update.removedKeys or {}) do redis.call('ZREM', key, sessionKey) end
  end
end
