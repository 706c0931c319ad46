-- Gives back, resets and renews, in order, and replies with the values that it leaves.
--
-- ARGV[3]  for each change: action, count, marker, amount, stamp, the slice's time and amount before
--          the charge (see count.Before), limit, capacity, per, holder. A refund without a marker
--          is for a fair rule's member or mark, and is made only if the refund to the total was.
local KEYS, counts, changes = KEYS, ARGV[2], ARGV[3]
local RETURN, UNDO, RESET, RENEW = 1, 2, 3, 4
local REFUND_HORIZON, CHECK_MODULUS = 120e6, 2^21

local values = call('MGET', unpack(KEYS, 1, #counts / COUNT_SIZE))

-- release frees up to amount of what holder has that is due at from or later, soonest first.
local function release(leases, holder, amount, from)
  local prefix = 'h' .. holder
  local first, last = '[' .. prefix .. encode('>d', math.max(from, now + 1)), '(' .. prefix .. '\255'
  for _, member in ipairs(call('ZRANGEBYLEX', leases.key, first, last, 'LIMIT', 0, math.min(amount, 2^30))) do
    if amount <= 0 then return end
    local lease = member:sub(-24)
    local due, _, held = decode('>ddd', lease)
    if held > amount then addLease(leases, holder, due, held - amount) end
    dropLease(leases, holder, lease)
    amount = amount - held
  end
end

local function adjustLeases(key, c)
  local leases = readLeases(key)
  if c.action == RENEW then
    release(leases, c.holder, math.huge, 0)
    addLease(leases, c.holder, now + c.per, c.amount)
  else
    release(leases, c.holder, c.amount, c.action == UNDO and c.stamp + c.per or 0)
  end
  writeLeases(leases)
  return encode('<Bd', 1, leases.total)
end

-- refunded says whether the latest refund that has a marker was made.
local refunded = false

-- claim reports whether a change may be made, and for a refund remembers that it was.
local function claim(c, expires)
  if c.amount == 0 or c.action == UNDO then return c.amount > 0 end
  if c.marker > 0 then
    refunded = call('SET', KEYS[c.marker], '', 'NX', 'PXAT', milliseconds(math.min(expires, now + REFUND_HORIZON)))
  end
  return refunded
end

local function forget(key)
  call('DEL', key)
  return false
end

local function adjustBucket(key, value, c)
  local at, used, part = readBucket(value, c.per, c.limit)
  local refilled = mulDiv(math.max(now - c.stamp, 0), c.limit, 0, c.per)
  if used == 0 or refilled >= c.capacity or not claim(c, math.huge) then return value end
  if used <= c.amount then return forget(key) end
  return writeBucket(key, c.per, c.limit, at, used - c.amount, part)
end

-- adjustMark lowers a high-water mark by the amount, and by the fraction that comes in check.
local function adjustMark(key, value, c)
  if c.action == RETURN and not refunded then return value end
  local at, used, part = readBucket(value, c.per, c.limit, true)
  used, part = used - c.amount, part + c.check
  if part >= c.per then used, part = used - 1, part - c.per end
  if used <= 0 then return forget(key) end
  return writeBucket(key, c.per, c.limit, at, used, part)
end

-- The stamp of a charge to a calendar window is the last moment of that window.
-- An empty window is not deleted, because it must keep its end.
local function adjustCalendar(key, value, c)
  local ends, used = readCalendarWindow(value, c.per)
  if used == 0 or now >= ends or c.stamp ~= ends - 1 or not claim(c, ends) then return value end
  value = value:sub(1, 9) .. encode('<d', math.max(used - c.amount, 0))
  call('SET', key, value, 'KEEPTTL')
  return value
end

local function adjustWindow(key, value, c, width)
  local total, first = readSlices(value, c.per)
  if total == 0 then return value end
  local start = c.stamp - c.stamp % width
  -- Earlier slices may be fine ones, from before a reload.
  local earliest = width < c.per and c.stamp - c.stamp % (c.per / 40) or start
  for position = first, #value, 16 do
    local at, used = decode('<dd', value, position)
    if earliest <= at and at < start + width then
      if not claim(c, start + width + c.per) then return value end
      used = used - c.amount
      if c.action == UNDO and width < c.per and at == c.stamp and used % CHECK_MODULUS == c.check then at = c.before end
      local slices = value:sub(first, position - 1) .. (used > 0 and encode('<dd', at, used) or '') .. value:sub(position + 16)
      if slices == '' then return forget(key) end
      value = string.char(#slices / 8) .. slices
      call('SET', key, value, 'KEEPTTL')
      break
    end
  end
  return value
end

local c, position = {}, 1
while position <= #changes do
  local k
  c.action, k, c.marker, c.amount, c.stamp, c.before, c.check, c.limit, c.capacity, c.per, c.holder, position =
    decode('<BHHdddddddI4c0', changes, position)
  local algorithm, _, width = decode('<Bdd', counts, (k - 1) * COUNT_SIZE + 1)
  if c.marker > 0 then refunded = false end
  if c.action == RESET then
    values[k] = forget(KEYS[k])
  elseif algorithm == LEASE then
    values[k] = adjustLeases(KEYS[k], c)
  elseif algorithm == BUCKET then
    values[k] = adjustBucket(KEYS[k], values[k], c)
  elseif algorithm == CALENDAR then
    values[k] = adjustCalendar(KEYS[k], values[k], c)
  elseif algorithm == MARK then
    values[k] = adjustMark(KEYS[k], values[k], c)
  else
    values[k] = adjustWindow(KEYS[k], values[k], c, algorithm == SLIDING and width or c.per)
  end
end

for k = 1, #values do
  local value = values[k]
  if not value or value:byte() ~= (#value - 1) / 8 then values[k] = UNUSED end
end
return encode('<d', now) .. table.concat(values)
