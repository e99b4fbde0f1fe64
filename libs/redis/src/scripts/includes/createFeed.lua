-- A feed begins with an entry that points to no commit, so that every cursor names an entry.
local FEED_START_FIELD = 'start'
local function createFeed(feedKey) redis.call('XADD', feedKey, '*', FEED_START_FIELD, '') end
