#!lua
--[[
  Appends an update to its chat's backlog, unless that is full or has had the update.

  Input:
    KEYS[1] the chat's backlog (list), oldest first
    KEYS[2] the outlet's chats with a backlog (sorted set), by the time of their next attempt
    KEYS[3] the marker (string) that proves this write, even after the update's removal
    ARGV[1] the chat
    ARGV[2] the entry
    ARGV[3] the maximum length of a backlog
    ARGV[4] the time to live of KEYS[1] and KEYS[2], in milliseconds
    ARGV[5] the time to live of the marker, in milliseconds

  Output:
    0 if the backlog is full, and otherwise 1
]]
local backlogKey, chatsKey, markerKey = KEYS[1], KEYS[2], KEYS[3]
local chat, entry = ARGV[1], ARGV[2]
local maxLength = tonumber(ARGV[3])
local ttlMs, markerTtlMs = ARGV[4], ARGV[5]

if redis.call('EXISTS', markerKey) == 1 then return 1 end
if redis.call('LLEN', backlogKey) >= maxLength then return 0 end

redis.call('RPUSH', backlogKey, entry)
redis.call('ZADD', chatsKey, 'NX', 0, chat)
redis.call('PEXPIRE', backlogKey, ttlMs)
redis.call('PEXPIRE', chatsKey, ttlMs)
redis.call('SET', markerKey, '', 'PX', markerTtlMs)
return 1
