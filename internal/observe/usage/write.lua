#!lua
-- Stores rows, and drops the oldest that no longer fit. See the type table in table.go.
-- ARGV: the bytes for established and for passing rows, the times before which a row has expired and is
-- idle, how long the keys last, and then for each row: name, value, the version that it replaces, its
-- time, and 1 if it asks to be established. Times are in milliseconds.
-- The reply has a 1 for each row that was stored, and a 0 for each that another writer had changed.
local rows, sizes = KEYS[1], KEYS[2]
local stored = redis.call('HMGET', sizes, 'established', 'passing')
local established = {key = KEYS[3], size = tonumber(stored[1]) or 0, limit = tonumber(ARGV[1]), idle = tonumber(ARGV[4])}
local passing = {key = KEYS[4], size = tonumber(stored[2]) or 0, limit = tonumber(ARGV[2]), idle = 0}
local expired = tonumber(ARGV[3])

local function size_of(name, value)
  if not value then return 0 end
  return 200 + 2 * #name + #value + math.floor(#value / 4)
end

local written, added = {}, 0
for i = 6, #ARGV, 5 do
  local name, value, replaces = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local old = redis.call('HGET', rows, name)
  if replaces == '*' or replaces == (old or ''):sub(1, 8) then
    local was = old and (redis.call('ZSCORE', established.key, name) and established or passing)
    if was then was.size = math.max(was.size - size_of(name, old), 0) end
    local part = passing
    if was == established or established.size < established.limit * (ARGV[i + 4] == '1' and 0.75 or 0.5) then part = established end
    if was and was ~= part then redis.call('ZREM', was.key, name) end
    redis.call('ZADD', part.key, ARGV[i + 3], name)
    redis.call('HSET', rows, name, value)
    part.size, added = part.size + size_of(name, value), added + size_of(name, value)
    written[#written + 1] = '1'
  else
    written[#written + 1] = '0'
  end
end

-- One run frees more than it adds, but a lowered limit is reached over several, so that none takes long.
for _, part in ipairs({established, passing}) do
  for _ = 1, 200 + added / 200 do
    local oldest = redis.call('ZRANGEBYSCORE', part.key, '-inf', '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
    local name, seen = oldest[1], tonumber(oldest[2])
    if not name then
      part.size = 0
      break
    end
    if part.size <= part.limit and seen >= expired and (part.size < part.limit / 2 or seen >= part.idle) then break end
    part.size = math.max(part.size - size_of(name, redis.call('HGET', rows, name)), 0)
    redis.call('ZREM', part.key, name)
    redis.call('HDEL', rows, name)
  end
end
redis.call('HSET', sizes, 'established', string.format('%d', established.size), 'passing', string.format('%d', passing.size))
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ARGV[5]) end
return written
