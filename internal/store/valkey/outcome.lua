#!lua flags=allow-oom
-- Says what a run did, and gives it up if it has not happened yet.
--
-- KEYS   the run's lane
-- ARGV   the run's number, and the milliseconds to keep the lane
-- Reply  the time of the run or 0, and then for each set that was refused: its number, and the role that did not fit
local number, lane = tonumber(ARGV[1]), redis.call('MGET', KEYS[1])[1]
if not lane or #lane < 16 or struct.unpack('<d', lane) < number then
  lane = struct.pack('<dd', number, 0)
  redis.call('SET', KEYS[1], lane, 'PX', ARGV[2])
end
return lane:sub(9)
