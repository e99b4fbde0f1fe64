#!lua flags=allow-oom
--[[
  Removes ingested updates from their chat's backlog, and reads the next ones.
  It removes by value, so that two leaders whose terms overlap cannot skip an update.

  Input:
    KEYS[1] the chat's backlog (list), oldest first
    KEYS[2] the outlet's chats with a backlog (sorted set)
    ARGV[1] the chat
    ARGV[2] the number of entries to read
    ARGV[3] an entry that takes their place, or ''
    ARGV[4...] the entries to remove

  Output:
    the oldest remaining entries
]]
local backlogKey, chatsKey = KEYS[1], KEYS[2]
local chat, readCount, replacement = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local FIRST_ENTRY_ARGUMENT = 4

if replacement ~= '' then
  -- Another leader has replaced or ingested them otherwise, so they are read again.
  if redis.call('LINDEX', backlogKey, 0) ~= ARGV[FIRST_ENTRY_ARGUMENT] then
    return redis.call('LRANGE', backlogKey, 0, readCount - 1)
  end
  redis.call('LPUSH', backlogKey, replacement)
end
for index = FIRST_ENTRY_ARGUMENT, #ARGV do redis.call('LREM', backlogKey, 1, ARGV[index]) end

local entries = redis.call('LRANGE', backlogKey, 0, readCount - 1)
if #entries == 0 then redis.call('ZREM', chatsKey, chat) end
return entries
