-- `defineScript` replaces the placeholder with `RedisConnections.channelPrefix`.
local CHANNEL_PREFIX = '$CHANNEL_PREFIX'

local function countSubscribers(channel) return redis.call('PUBSUB', 'SHARDNUMSUB', CHANNEL_PREFIX .. channel)[2] end
local function publishMessage(channel, payload) redis.call('SPUBLISH', CHANNEL_PREFIX .. channel, payload) end
