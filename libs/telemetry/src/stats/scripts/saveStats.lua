#!lua flags=allow-oom
--[[
  Records that a process is alive, and adds its counts to the current step. A resent report is counted once.
  It also runs when Redis is out of memory, or every worker would appear dead. The hash's size is bounded.

  Input:
    KEYS[1] the statistics (hash): `process:ID` is a process's last report, `step:TIME` the sums of one step
    ARGV[1] the report, as JSON: see `StatsReport` in cluster-stats.service.ts
    ARGV[2] the duration of a step, in milliseconds
    ARGV[3] the retention time of a field, in milliseconds

  Output:
    nil
]]
--- @include "getTime"

local statsKey = KEYS[1]
local report = cjson.decode(ARGV[1])
local stepMs = tonumber(ARGV[2])
local retentionMs = tonumber(ARGV[3])

local nowMs = getTimeMs()

local function readField(field)
  local json = redis.call('HGET', statsKey, field)
  return json and cjson.decode(json)
end

local function deleteExpiredFields()
  local fieldsAndValues = redis.call('HGETALL', statsKey)
  for index = 1, #fieldsAndValues, 2 do
    local field, json = fieldsAndValues[index], fieldsAndValues[index + 1]
    if cjson.decode(json).at < nowMs - retentionMs then redis.call('HDEL', statsKey, field) end
  end
end

local processField = 'process:' .. report.process
local lastReport = readField(processField)
if lastReport and lastReport.number >= report.number then return end
redis.call('HSET', statsKey, processField, cjson.encode({ at = nowMs, number = report.number, worker = report.worker }))
redis.call('PEXPIRE', statsKey, retentionMs)

local stepAt = nowMs - nowMs % stepMs
local stepField = string.format('step:%d', stepAt)
local step = readField(stepField)
if step and not report.counts then return end
if not step then
  deleteExpiredFields()
  step = { at = stepAt }
end

for name, count in pairs(report.counts or {}) do
  local total = step[name] or 0
  step[name] = name == 'maxWaitMs' and math.max(total, count) or total + count
end
redis.call('HSET', statsKey, stepField, cjson.encode(step))
