-- What take.lua and adjust.lua share. The arithmetic mirrors package count, on integers below 2^53.
-- Numbers travel packed, because Lua would print only 14 digits of them.
--
-- KEYS     the counts, and after them any refund markers
-- ARGV[1]  the time in microseconds, or empty for the server's
-- ARGV[2]  for each count: its kind, per and limit. A calendar window has the number of its calendar
--          in place of the limit, and a sliding window the width of its slices. Leases have the last
--          two arguments of countHeld in place of both.
-- ARGV[3]  the work, as each script describes it
-- Reply    the time, then a value for each count
--
-- A value is one byte that says how many doubles follow, and those.
local call, decode, encode = redis.call, struct.unpack, struct.pack
local floor, fmod, min = math.floor, math.fmod, math.min
local SLIDING, FIXED, BUCKET, LEASE, CALENDAR, MARK = 0, 1, 2, 3, 4, 5
local MAX_SKEW, FOREVER = 10e6, 31622400e8
local UNUSED, COUNT_SIZE = '\0', 17

local now = tonumber(ARGV[1])
if not now then
  local time = call('TIME')
  now = time[1] * 1e6 + time[2]
end

local function milliseconds(at)
  return floor(at / 1000) + 1
end

-- mulDiv divides a*b+c by d. A product too long for a double is built up one bit of a at a time.
local function mulDiv(a, b, c, d)
  if d == 0 then return FOREVER, 0 end
  local sum = a * b + c
  if sum < 2^53 then
    local r = fmod(sum, d)
    return min((sum - r) / d, FOREVER), r
  end
  local r, br = fmod(c, d), fmod(b, d)
  local q, bq = (c - r) / d, (b - br) / d
  while a > 0 do
    if a % 2 == 1 then
      q, r = q + bq, r + br
      if r >= d then q, r = q + 1, r - d end
    end
    a, bq, br = floor(a / 2), bq * 2, br * 2
    if br >= d then bq, br = bq + 1, br - d end
  end
  return min(q, FOREVER), r
end

-- readBucket returns a bucket's time, what is used and the part of a token, refilled up to now.
-- A mark starts from no higher than the limit.
local function readBucket(value, per, limit, isMark)
  if value and #value == 33 then
    local size, at, used, part, expires = decode('<Bdddd', value)
    if size == 4 and used > 0 and now < expires and at <= now + per + MAX_SKEW then
      if isMark and used > limit then used, part = limit, 0 end
      if at >= now then return at, used, part end
      local tokens, rest = mulDiv(now - at, limit, part, per)
      if tokens < used then return now, used - tokens, rest end
    end
  end
  return now, 0, 0
end

local function writeBucket(key, per, limit, at, used, part)
  local expires = at + mulDiv(used - 1, per, per - part + limit - 1, limit)
  local value = encode('<Bdddd', 4, at, used, part, expires)
  call('SET', key, value, 'PXAT', milliseconds(expires))
  return value
end

-- readSlices returns what a window has in use, where its live slices start, and its newest slice.
local function readSlices(value, per)
  local size = value and #value or 0
  if size % 16 ~= 1 or size > 657 or value:byte() * 8 + 1 ~= size then return 0 end
  local total, first, at, used = 0, nil, nil, nil
  for position = 2, size, 16 do
    at, used = decode('<dd', value, position)
    if not (used > 0 and at <= now + per + MAX_SKEW) then return 0 end
    if now < at + per then total, first = total + used, first or position end
  end
  return total, first, at, used
end

-- readCalendarWindow returns the end of the stored window, which may be past, and what it has used.
local function readCalendarWindow(value, per)
  if value and #value == 17 then
    local size, at, used = decode('<Bdd', value)
    if size == 2 and used >= 0 and used < 2^53 and at >= 0 and at <= now + 2 * per then return at + per, used end
  end
  return 0, 0
end
