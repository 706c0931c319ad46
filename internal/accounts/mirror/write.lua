-- Makes changes to a collection, and adds to the audit log.
-- ARGV: the size of each part of the audit log, how long removals are remembered (microseconds), how many
-- are, whether the store is full, whether the entries are a list's, the position at which a single write's
-- item was read (or nothing), and then for each write: id (empty for none), body (empty to remove),
-- version (0 for a new one), audit entry.
local log, read_at = ARGV[5] == 'true' and bulk or audit, tonumber(ARGV[6])
local function checksum_of(version) return version % 1073741824 end
local function entry_at(version)
  for _, part in ipairs({audit, bulk}) do
    local entry = redis.call('ZRANGEBYSCORE', part, digits(version), digits(version))[1]
    if entry then return entry, part end
  end
end

local stored = redis.call('HMGET', state, 'latest', 'checksum', 'forgotten')
local checksum, forgotten = tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
-- Positions follow the clock, so they keep rising even after the store has lost its data.
local position = math.max(tonumber(stored[1]) or 0, now)
-- They also pass those of the other collections, so that no two entries have the same version.
for _, part in ipairs({audit, bulk}) do
  position = math.max(position, tonumber(redis.call('ZREVRANGEBYSCORE', part, '+inf', '-inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]) or 0)
end

for i = 7, #ARGV, 4 do
  local id, body, given, entry = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]
  local old, present = 0, false
  local old_position = id ~= '' and redis.call('ZSCORE', positions, id)
  if old_position then
    if read_at and tonumber(old_position) > read_at then return 'overtaken' end
    present = redis.call('HEXISTS', bodies, id) == 1
    if present or redis.call('ZSCORE', removed, id) then
      old = version_of(old_position, redis.call('HGET', versions, id))
    end
  end
  if given == 0 or given > old then
    position = math.max(position, given) + 1
    local at, version = digits(position), given > 0 and given or position
    if entry ~= '' and (given == 0 or not entry_at(version)) then
      redis.call('ZADD', log, digits(version), digits(version) .. ' ' .. entry)
    end
    if id ~= '' then
      if present then checksum = checksum - checksum_of(old) end
      if given > 0 then redis.call('HSET', versions, id, at .. ' ' .. digits(given)) else redis.call('HDEL', versions, id) end
      redis.call('ZADD', positions, at, id)
      if body == '' then
        redis.call('ZADD', removed, at, id)
        redis.call('HDEL', bodies, id)
        -- A removal's entry holds the whole item, so a full store can do without the entry that made it.
        if ARGV[4] == 'true' and present and entry ~= '' then
          local made, part = entry_at(old)
          if made then redis.call('ZREM', part, made) end
        end
      else
        redis.call('HSET', bodies, id, body)
        redis.call('ZREM', removed, id)
        checksum = checksum + checksum_of(version)
      end
    end
  end
end

local excess = redis.call('ZCARD', removed) - ARGV[3]
local before, most = digits(now - ARGV[2]), 500
if excess > 0 then before, most = '+inf', math.min(excess, most) end
local old = redis.call('ZRANGEBYSCORE', removed, '-inf', before, 'WITHSCORES', 'LIMIT', 0, most)
for i = 1, #old, 2 do
  redis.call('ZREM', removed, old[i])
  redis.call('ZREM', positions, old[i])
  redis.call('HDEL', versions, old[i])
  forgotten = tonumber(old[i + 1])
end
redis.call('HSET', state, 'latest', digits(position), 'checksum', digits(checksum), 'forgotten', digits(forgotten))
redis.call('ZREMRANGEBYRANK', log, 0, -ARGV[1] - 1)
return 0
