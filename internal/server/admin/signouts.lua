#!lua flags=allow-oom
-- Adds and removes sign-outs. ARGV: when the key expires in milliseconds, how many to add, those, and then those to remove.
for i = 3, #ARGV do
  if i < 3 + ARGV[2] then redis.call('ZADD', KEYS[1], 0, ARGV[i]) else redis.call('ZREM', KEYS[1], ARGV[i]) end
end
redis.call('PEXPIREAT', KEYS[1], ARGV[1])
return 0
