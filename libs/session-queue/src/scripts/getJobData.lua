#!lua flags=no-writes
--[[
  Reads the data of BullMQ jobs, without their other fields.

  Input:
    KEYS[1] the prefix of the queue's job keys
    ARGV    the jobs' ids

  Output:
    for each id, the job's data as JSON, or nil if there is no such job
]]
local jobKeyPrefix = KEYS[1]

local jobData = {}
for index, jobId in ipairs(ARGV) do
  jobData[index] = redis.call('HGET', jobKeyPrefix .. jobId, 'data')
end
return jobData
