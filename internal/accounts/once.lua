#!lua flags=allow-oom
-- Moves the mark of a change, KEYS[1]. ARGV: what to do (begin, done or failed), and for how many
-- milliseconds the new mark holds. The reply is the mark that was there, or nothing.
local was = redis.call('MGET', KEYS[1])[1]
if ARGV[1] == 'failed' then
  redis.call('DEL', KEYS[1])
elseif ARGV[1] == 'done' or not was then
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return {was or ''}
