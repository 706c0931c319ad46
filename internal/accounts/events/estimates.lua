#!lua flags=allow-oom
-- Shares the replicas' unsettled estimates. KEYS[1] orders the replicas by when each last wrote, and
-- KEYS[2] has what they wrote. ARGV: this replica's name, its estimates, for how many seconds those of a
-- silent replica hold, and whether to reply with the other replicas' estimates.
local written, estimates, name = KEYS[1], KEYS[2], ARGV[1]
local now = tonumber(redis.call('TIME')[1])

local function remove(replica)
  redis.call('HDEL', estimates, replica)
  redis.call('ZREM', written, replica)
end

for _, replica in ipairs(redis.call('ZRANGEBYSCORE', written, '-inf', now - ARGV[3])) do remove(replica) end
if ARGV[2] == '' then
  remove(name)
else
  redis.call('ZADD', written, now, name)
  redis.call('HSET', estimates, name, ARGV[2])
end

local reply = {}
if ARGV[4] == 'true' then
  for _, replica in ipairs(redis.call('ZRANGEBYSCORE', written, '-inf', '+inf')) do
    if replica ~= name then reply[#reply + 1] = redis.call('HGET', estimates, replica) end
  end
end
return reply
