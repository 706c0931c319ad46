-- The queues of events. KEYS[1] orders the ids of new events by when each is due, KEYS[2] those of events
-- that have failed, and KEYS[3] has the bodies. ARGV[1] is the action, and times are Unix milliseconds.
-- Each action writes in an order that loses no event if a command fails halfway.
local fresh, failed, bodies, action = KEYS[1], KEYS[2], KEYS[3], ARGV[1]

local function queued() return redis.call('ZCARD', fresh) + redis.call('ZCARD', failed) end

local function remove(id)
  redis.call('HDEL', bodies, id)
  redis.call('ZREM', fresh, id)
  redis.call('ZREM', failed, id)
end

-- ARGV: now, the most events to queue, and then for each event its id, its body and the
-- milliseconds for which it is a repeat. The further KEYS are the keys that remember each.
if action == 'add' then
  local room, dropped = ARGV[3] - queued(), 0
  for i = 4, #KEYS do
    local id, body, remember = unpack(ARGV, 3 * i - 8, 3 * i - 6)
    if redis.call('EXISTS', KEYS[i]) == 0 and not redis.call('ZSCORE', failed, id) then
      if room <= 0 then
        dropped = dropped + 1
        local rejected = redis.call('ZREVRANGEBYSCORE', failed, '+inf', '-inf', 'LIMIT', 0, 1)[1]
        if rejected then
          remove(rejected)
          room = 1
        end
      end
      if room > 0 then
        redis.call('HSETNX', bodies, id, body)
        room = room - redis.call('ZADD', fresh, 'NX', ARGV[2], id)
        redis.call('SET', KEYS[i], '', 'PX', remember)
      end
    end
  end
  return dropped
end

-- ARGV: the queue (0 or 1), now, when the claim ends, and the most events to claim. The reply is the number
-- of events in both queues, and then the id and the body of each that was claimed.
if action == 'claim' then
  local queue, reply = KEYS[ARGV[2] + 1], {tostring(queued())}
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', queue, '-inf', ARGV[3], 'LIMIT', 0, ARGV[5])) do
    local body = redis.call('HGET', bodies, id)
    if body then
      redis.call('ZADD', queue, ARGV[4], id)
      reply[#reply + 1] = id
      reply[#reply + 1] = body
    else
      redis.call('ZREM', queue, id)
    end
  end
  return reply
end

-- The action is 'finish'. ARGV: an event's id, and when to try again (empty for never).
local id, retry = ARGV[2], ARGV[3]
if retry == '' then
  remove(id)
elseif redis.call('HEXISTS', bodies, id) == 1 then
  redis.call('ZADD', failed, retry, id)
  redis.call('ZREM', fresh, id)
end
return 0
