-- Posts a replica's report, or publishes the factors. KEYS are the judge's name, the factors and the reports.
-- ARGV: post or publish, the replica's name, the text, and for how many milliseconds a judge and the factors are kept.
-- The reply to a report has the factors, and for the judge also every report that was waiting.
local judge, factors = unpack(redis.call('MGET', KEYS[1], KEYS[2]))
local replica, text = ARGV[2], ARGV[3]
if ARGV[1] == 'publish' then
  if judge == replica then redis.call('SET', KEYS[2], text, 'PX', ARGV[5]) end
  return {}
end

local function expire(key, milliseconds)
  redis.call('PEXPIREAT', key, string.format('%d', redis.call('TIME')[1] * 1000 + milliseconds))
end

if judge and judge ~= replica then
  redis.call('ZADD', KEYS[3], 0, text)
  expire(KEYS[3], ARGV[5])
  return {factors or ''}
end
redis.call('SET', KEYS[1], replica, 'PX', ARGV[4])
expire(KEYS[2], ARGV[5])
local reply = redis.call('ZRANGEBYLEX', KEYS[3], '-', '+')
redis.call('DEL', KEYS[3])
table.insert(reply, 1, factors or '')
reply[#reply + 1] = text
return reply
