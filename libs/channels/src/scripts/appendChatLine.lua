#!lua
--[[
  Appends a record to a session's chat lines, and removes those that are too many or too old.
  A line has at most two records, so that changes cannot displace other lines: its first, and its last change.

  Input:
    KEYS[1] the records (stream), each with one field that names its line
    ARGV[1] the line's name
    ARGV[2] the record
    ARGV[3] 1 for a new line, or 0 for a change, which is ignored unless its line is kept
    ARGV[4] the maximum number of records
    ARGV[5] the time to live of the stream, in milliseconds
    ARGV[6] the id of the oldest record to keep
]]
local linesKey = KEYS[1]
local lineName, record, isNewLine, maxRecords, ttlMs, oldestId = unpack(ARGV)

if isNewLine == '0' then
  local entryIds = {}
  for _, entry in ipairs(redis.call('XRANGE', linesKey, '-', '+')) do
    if entry[2][1] == lineName then table.insert(entryIds, entry[1]) end
  end
  if #entryIds == 0 then return end
  if #entryIds > 1 then redis.call('XDEL', linesKey, unpack(entryIds, 2)) end
end
redis.call('XADD', linesKey, 'MAXLEN', maxRecords, '*', lineName, record)
redis.call('XTRIM', linesKey, 'MINID', oldestId)
redis.call('PEXPIRE', linesKey, ttlMs)
