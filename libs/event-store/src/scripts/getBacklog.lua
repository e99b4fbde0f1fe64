--[[
  Measures one shard's backlog.

  Input:
    KEYS[1] the shard's deadlines (sorted set)

  Output:
    { the number of overdue sessions, the milliseconds by which the first is overdue }
]]
--- @include "getTime"

local deadlinesKey = KEYS[1]

local overdueCount = redis.call('ZCOUNT', deadlinesKey, '-inf', getTimeMs())
if overdueCount == 0 then return { 0, 0 } end
return { overdueCount, getTimeMs() - redis.call('ZRANGE', deadlinesKey, 0, 0, 'WITHSCORES')[2] }
