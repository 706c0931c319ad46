-- Takes sets of charges, in order. It reads each count once and writes it at most once, and replies
-- with the values that it found: from those the client works out the same decisions, and the waits.
--
-- ARGV[3]  for each set: how many charges and shares, and the holder if any charge is a lease;
--          for each charge: count, role, amount, capacity, and the time for which a lease is held;
--          then the shares
-- ARGV[6]  after the run's number, for each charge to the history: its set, count and role, requests and cost
local KEYS, counts, sets = KEYS, ARGV[2], ARGV[3]
local BINDING, SHADOW, CHARGE_SIZE = 0, 1, 27

-- This is checked before anything is written, because an error undoes nothing.
if ARGV[4] and not calendarsCoverNow() then
  return redis.error_reply("ERR calendar windows cannot be counted, because the store's clock is about a window or more away from the sidecar's")
end

-- A key of another type reads as missing, and the next write replaces it.
local size, number = #counts / COUNT_SIZE, ARGV[6] and decode('<d', ARGV[6]) or 0
local values = call('MGET', unpack(KEYS, 1, number > 0 and size + 1 or size))
if number > 0 and hasPassed(values[size + 1], number) then return redis.error_reply('ERR this run came too late, and has been given up') end
values[size + 1] = nil

-- For each count: its kind, and what it has in use before and after the sets. The other tables are for
-- one kind each. firstLive says where the live slices of a sliding window start.
local kinds, before, used = {}, {}, {}
local firstLive, markParts, leases, months, days = {}, {}, {}, {}, {}
-- refused has the role that did not fit, for each set that is not spent in full.
local refused, refusals = {}, {}

local position = 1
for k = 1, size do
  local kind, per, limit
  kind, per, limit, position = decode('<Bdd', counts, position)
  local value, total = values[k] or UNUSED, 0
  if kind == FIXED and #value == 17 then
    local size, start, stored = decode('<Bdd', value)
    if size ~= 2 then
      value = UNUSED
    elseif stored > 0 and now < start + per and start <= now + per + MAX_SKEW then
      total = stored
    end
  elseif kind == MONTH then
    local steady, reply = steadyMonth(value, per)
    local m = steady or openMonth(KEYS[k], value, per)
    if steady then
      months[k], total, value = m, m.used, reply
    elseif m.stale then
      value, total = describeStale(m), math.huge
    else
      -- The charges have the capacity without top-ups, so those are taken off the use.
      local inForce, added = limitFrom(per, m.start)
      setLimit(m, inForce, latest(m))
      months[k], m.listing, total = m, limit, m.used - added
      value = encode('<Bdddddd', 6, latest(m), m.start, m.ends, m.used, m.resetAt, m.over)
    end
  elseif kind == DAY then
    days[k], value = {value, limit, 0, 0, false}, UNUSED
  elseif kind == LEASE then
    leases[k] = readLeases(KEYS[k])
    total = countHeld(leases[k], per, limit)
    value = encode('<Bd', 1, total)
  elseif value:byte() ~= (#value - 1) / 8 then
    value = UNUSED
  elseif kind == SLIDING then
    total, firstLive[k] = readSlices(value, per)
  elseif kind == CALENDAR then
    local ends, stored = readCalendarWindow(value, per)
    if now < ends then
      total = stored
      keepEnd(KEYS[k], value, per, limit, ends)
    end
  end
  if kind == BUCKET or kind == MARK then
    local _, stored, part = readBucket(value, per, limit, kind == MARK)
    total = stored
    if kind == MARK then markParts[k] = part end
  end
  values[k], kinds[k], before[k], used[k] = value, kind, total, total
end

-- A set is added as it is read. Only one that does not fit, or has leases, is read again.
position = 1
local set = 0
while position <= #sets do
  local charges, shares, holder, first = decode('<HHI4c0', sets, position)
  local binding, shadow = true, true
  position, set = first, set + 1
  for _ = 1, charges do
    local k, role, amount, capacity = decode('<HBdd', sets, position)
    position, used[k] = position + CHARGE_SIZE, used[k] + amount
    if used[k] > capacity then
      shadow = false
      if role == BINDING or before[k] == math.huge then binding = false end
    end
  end
  for i = 0, shares - 1 do
    local fits, role = judgeShare(position + i * SHARE_SIZE, used, markParts)
    if not fits then
      shadow = false
      if role == BINDING then binding = false end
    end
  end
  for _ = 1, shares do
    local role, total, mark = decode('<BHH', sets, position)
    position = position + SHARE_SIZE
    if (shadow or binding and role == BINDING) and mark > 0 and used[total] >= used[mark] then
      -- The mark must be written even if only its fraction has changed.
      used[mark], markParts[mark], before[mark] = used[total], 0, 0
    end
  end
  if not shadow and number > 0 then
    refused[set] = binding and SHADOW or BINDING
    refusals[#refusals + 1] = encode('<HB', set, refused[set])
  end
  if not shadow or holder ~= '' then
    for _ = 1, charges do
      local k, role, amount, _, per
      k, role, amount, _, per, first = decode('<HBddd', sets, first)
      if not (shadow or binding and role == BINDING) then
        used[k] = used[k] - amount
      elseif leases[k] then
        addLease(leases[k], holder, now + per, amount)
      end
    end
  end
end

-- addToSlices adds to the newest slice of a sliding window, or starts another, and drops the expired ones.
-- The key lasts as long as the widest slice could, since a reload may widen the newest.
local function addToSlices(key, value, per, width, first, amount)
  local start, at, newest = now - now % width, -1, 0
  if first then at, newest = decode('<dd', value, #value - 15) end
  if at < start then
    local slices = (first and value:sub(first) or '') .. encode('<dd', now, amount)
    call('SET', key, string.char(#slices / 8) .. slices, 'PXAT', milliseconds(now - now % (per / 10) + per / 10 + per))
    return
  end
  local slice = encode('<dd', at > now and at or now, newest + amount)
  if first == 2 then
    call('SETRANGE', key, #value - 16, slice)
  else
    local slices = value:sub(first, -17) .. slice
    call('SET', key, string.char(#slices / 8) .. slices, 'KEEPTTL')
  end
end

local function write(k, total)
  local key, value = KEYS[k], values[k]
  local kind, per, limit = decode('<Bdd', counts, (k - 1) * COUNT_SIZE + 1)
  if kind == SLIDING then
    addToSlices(key, value, per, limit, firstLive[k], total - before[k])
  elseif kind == FIXED then
    local start = now - now % per
    call('SET', key, encode('<Bdd', 2, start, total), 'PXAT', milliseconds(start + per))
  elseif kind == CALENDAR then
    writeCalendarWindow(key, value, per, limit, total)
  else
    local at, _, part = readBucket(value, per, limit)
    writeBucket(key, per, limit, at, total, kind == BUCKET and part or 0)
  end
end

-- A day is its value, its listing, the requests and the cost that it gains, and what openDay has returned.
if number > 0 then
  for position = 9, #ARGV[6], 21 do
    local set, k, role, requests, cost = decode('<HHBdd', ARGV[6], position)
    if not refused[set] or refused[set] == SHADOW and role == BINDING then
      local day = days[k]
      day[3], day[4] = day[3] + requests, day[4] + cost
    end
  end
end
local today = floor(now / DAY_LENGTH)
for k, day in pairs(days) do
  if day[3] == 0 and day[4] == 0 then
    days[k] = nil
  elseif readDay(day[1]) < today then
    day[5] = openDay(KEYS[k], day[2], day[1])
  end
end
for k, m in pairs(months) do
  if used[k] > before[k] or m.changed and m.mayWrite then
    if m.rewrite then listMonth(KEYS[k], m.listing, m) end
    spend(m, used[k] - before[k], m.limit)
  else
    months[k] = nil
  end
end

for k = 1, size do
  local kind, total = kinds[k], used[k]
  if kind == LEASE then
    writeLeases(leases[k])
  elseif total > before[k] and kind ~= MONTH then
    if before[k] > 0 and (kind == FIXED or kind == CALENDAR) then
      -- The window is open, so its start and its expiry stay.
      call('SETRANGE', KEYS[k], '9', encode('<d', total))
    else
      write(k, total)
    end
  end
end

for k, m in pairs(months) do writeMonth(KEYS[k], m) end
for k, day in pairs(days) do addToToday(KEYS[k], day[1], day[5], day[3], day[4], 0) end
if number > 0 then writeLane(KEYS[size + 1], number, table.concat(refusals)) end

return encode('<d', now) .. table.concat(values)
