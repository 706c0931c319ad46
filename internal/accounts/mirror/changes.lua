-- Reads the changes after a position. ARGV: that position, and the most changes to read.
-- The reply is one line of numbers (next, more, latest, forgotten, checksum), and then for each
-- change its id, its position, its version unless that is the same, and its body, which is empty for a removal.
local stored = redis.call('HMGET', state, 'latest', 'forgotten', 'checksum')
local latest = tonumber(stored[1]) or 0
local changed = redis.call('ZRANGEBYSCORE', positions, '(' .. ARGV[1], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[2])
local more = #changed == 2 * ARGV[2]
local last = tonumber(changed[#changed]) or 0
-- Every id has a body or a removal, unless a key was evicted. Then the checksum must not add up.
local present = redis.call('HLEN', bodies)
local unlisted = present + redis.call('ZCARD', removed) - redis.call('ZCARD', positions)
local reply = {string.format('%d %d %d %d %d', more and last or math.max(last, latest), more and 1 or 0, latest,
  tonumber(stored[2]) or 0, (tonumber(stored[3]) or 0) + present + unlisted)}
if #changed == 0 then return reply end

local ids = {}
for i = 1, #changed / 2 do ids[i] = changed[2 * i - 1] end
local found = redis.call('HMGET', bodies, unpack(ids))
local noted = redis.call('HMGET', versions, unpack(ids))
for i, id in ipairs(ids) do
  -- An item with neither a body nor a removal was lost, and must not pass for removed.
  if found[i] or redis.call('ZSCORE', removed, id) then
    local n, position = #reply, changed[2 * i]
    reply[n + 1], reply[n + 2] = id, position
    reply[n + 3], reply[n + 4] = noted[i] and digits(version_of(position, noted[i])) or '', found[i] or ''
  end
end
return reply
