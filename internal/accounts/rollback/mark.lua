#!lua flags=allow-oom
-- Moves a replica's mark to the present. KEYS[1] has the marks, each 16 digits of time and then a name.
-- ARGV: the replica's name, the time of its last confirmed mark (empty for none), the most marks to keep,
-- and for how many milliseconds.
-- The reply is the time. If the mark has been lost, it also has that of the last mark that is left.
local marks, name, last = KEYS[1], ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = string.format('%016d', math.max(time[1] * 1000000 + time[2], (tonumber(last) or 0) + 1))

local function find()
  local exact = redis.call('ZRANGEBYLEX', marks, '[' .. last .. name, '[' .. last .. name)[1]
  if exact then return exact end
  -- The mark is later than the replica knows if a reply was lost.
  for _, mark in ipairs(redis.call('ZRANGEBYLEX', marks, '[' .. last, '+')) do
    if mark:sub(17) == name then return mark end
  end
end

local old = {}
if last == '' then
  local all = redis.call('ZRANGEBYLEX', marks, '-', '+')
  for i = 1, #all - ARGV[3] do old[i] = all[i] end
else
  old[1] = find()
  if not old[1] then
    local earlier = redis.call('ZRANGEBYLEX', marks, '-', '(' .. last)
    return {now, (earlier[#earlier] or '0'):sub(1, 16)}
  end
end
redis.call('ZADD', marks, 0, now .. name)
for _, mark in ipairs(old) do
  if mark ~= now .. name then redis.call('ZREM', marks, mark) end
end
redis.call('PEXPIREAT', marks, string.format('%d', time[1] * 1000 + ARGV[4]))
return {now}
