
-- Adds entries to the ledger, all or none, unless the run has happened or been given up.
--
-- KEYS     the records, the lane if the run has a number, the markers of the tokens, and any derived keys
-- ARGV[3]  for each entry: action, record, marker or 0, terms, time, amount, cost, refused, included, and the
--          start and end of the calendar's month at that time
-- ARGV[6]  after the run's number: how many keys are read, and the milliseconds to keep a marker
-- Reply    the time, how many entries were added, and for each record nothing or its stale month.
--          If any month is stale, nothing is written.
local KEYS, counts, entries = KEYS, ARGV[2], ARGV[3]
local ADD, FORGIVE = 0, 1
local size = #counts / COUNT_SIZE
local number, read, markerKept = decode('<dHd', ARGV[6])
local values = call('MGET', unpack(KEYS, 1, read))
local today = floor(now / DAY_LENGTH)

local records, replies, stale = {}, {}, false
for k = 1, size do replies[k] = UNUSED end
if number > 0 and hasPassed(values[size + 1], number) then return encode('<dd', now, 0) .. table.concat(replies) end

-- A record has today's sums or the running month, and in past the earlier ones that have changed.
local function openRecord(k, action)
  local kind, terms, listing = decode('<Bdd', counts, (k - 1) * COUNT_SIZE + 1)
  local record = {key = KEYS[k], listing = listing, past = {}}
  if kind == DAY then
    record.day = readDay(values[k])
    return record
  end
  local stored = readMonth(values[k])
  -- Only use begins a month. One that has ended can still get its statement.
  if action ~= ADD and stored and now >= stored.ends then
    local keep = decode('<d', ARGV[5], listing)
    if action ~= FORGIVE and stored.keep == 0 and keep > 0 then
      record.month, stored.keep, stored.unlisted, stored.rewrite = stored, keep, true, true
    end
    return record
  end
  local m = openMonth(record.key, values[k], terms, true)
  if action == ADD or stored or m.taken or m.stale and now < m.ends then
    record.month = m
    if m.stale then stale, replies[k] = true, describeStale(m) end
  end
  return record
end

local function addToDay(record, at, requests, cost, refused)
  local day = min(floor(at / DAY_LENGTH), today)
  local sums
  if day == record.day or day == today then
    -- A running day that is older than today is closed when the record is written.
    local which = (day < today or record.day >= today) and 'stored' or 'begun'
    sums = record[which] or {0, 0, 0}
    record[which] = sums
  elseif record.past[day] then
    sums = record.past[day]
  else
    local a, b, c = (command('HGET', record.key .. ':past', day) or ''):match('(%S+) (%S+) (%S+)')
    sums = {tonumber(a) or 0, tonumber(b) or 0, tonumber(c) or 0}
    record.past[day] = sums
  end
  sums[1], sums[2], sums[3] = sum(sums[1], requests), sum(sums[2], cost), sum(sums[3], refused)
end

-- pastMonth returns the month that held a time before the running one. If none is stored, that is the
-- calendar's, less what the stored ones cover.
local function pastMonth(record, terms, at, start, ends)
  local running = record.month
  if not record.months then
    record.months = {}
    local fields = running.keep > 0 and readHash(record.key .. ':past') or {}
    for i = 2, #fields, 2 do
      if tonumber(fields[i - 1]) then record.months[fields[i - 1]] = readMonth(fields[i]) end
    end
    if running.ended then record.months[format('%d', running.ended.start)] = running.ended end
  end
  ends = min(ends, running.start)
  for _, m in pairs(record.months) do
    if m.ends <= at then
      start = max(start, m.ends)
    elseif m.start > at then
      ends = min(ends, m.start)
    else
      return m
    end
  end
  local m = newMonth(terms, start, ends)
  m.keep, m.unlisted, m.day, m.zone, m.calendar = decode('<d', ARGV[5], record.listing), true, running.day, running.zone, running.calendar
  record.months[format('%d', start)] = m
  return m
end

local function lowerOver(m, amount, own)
  local taken = max(min(amount, m.over - m.overBefore), 0)
  m.over, m.covered = m.over - taken, max(sum(m.covered, taken - own), 0)
end

local function lowerOverBefore(m, own, limit)
  local covered = min(m.coveredBefore, max(own - (m.overBefore - m.floor), 0))
  own, m.coveredBefore = own - covered, m.coveredBefore - covered
  if limit > m.limit then own = min(own, m.overBefore) end
  m.over, m.overBefore = max(m.over - own, 0), max(m.overBefore - own, 0)
  m.floor = min(m.floor, m.overBefore)
end

local function addToMonth(record, terms, at, amount, included, start, ends)
  local m, own = record.month, max(-amount - included, 0)
  if at < m.start then
    local past = pastMonth(record, terms, at, start, ends)
    if now < past.ends + FINAL_AFTER then m, record.past[past.start] = past, past end
  end
  if at < m.start and amount > 0 then
    spend(m, amount, m.limit)
  elseif at < m.start then
    m.used = sum(m.used, amount)
    lowerOver(m, own, 0)
  elseif at < m.resetAt then
    m.forgiven = sum(m.forgiven, amount)
  elseif amount > 0 then
    local limit, before = limitFrom(terms, m.start), m.over
    setLimit(m, limit, at)
    spend(m, amount, limit)
    if at < m.limitSince then m.overBefore = sum(m.overBefore, m.over - before) end
  elseif at < m.limitSince then
    m.used = sum(m.used, amount)
    lowerOverBefore(m, own, (limitFrom(terms, m.start)))
  else
    m.used = sum(m.used, amount)
    lowerOver(m, -amount, own)
  end
  m.rewrite = true
end

local function forgive(m)
  m.used, m.over, m.overBefore, m.forgiven, m.resetAt, m.rewrite = 0, 0, 0, sum(m.forgiven, m.used), latest(m) + 1, true
  m.covered, m.coveredBefore, m.floor = 0, 0, 0
end

local position, added, marked = 1, 0, {}
while position <= #entries do
  local action, k, marker, terms, at, amount, cost, refused, included, start, ends
  action, k, marker, terms, at, amount, cost, refused, included, start, ends, position = decode('<BHHdddddddd', entries, position)
  if not (values[marker] or marked[KEYS[marker]]) then
    local record = records[k] or openRecord(k, action)
    records[k], added = record, added + 1
    if marker > 0 then marked[KEYS[marker]] = true end
    if record.day then
      addToDay(record, at, amount, cost, refused)
    elseif record.month and not record.month.stale then
      if action == ADD then addToMonth(record, terms, at, amount, included, start, ends) end
      if action == FORGIVE then forgive(record.month) end
    end
  end
end
if stale then return encode('<dd', now, 0) .. table.concat(replies) end

for _, record in pairs(records) do
  if record.day then
    if record.begun or next(record.past) then record.keep = list(record.key, record.listing, 'label') end
  elseif record.month then
    if record.month.unlisted then list(record.key, record.listing, format('label %d', record.month.start)) end
    for start, m in pairs(record.past) do
      if m.unlisted and m.keep > 0 then list(record.key, record.listing, format('label %d', start)) end
    end
  end
end

for k, record in pairs(records) do
  local key = record.key
  if record.day then
    if record.stored and record.begun then
      local day, requests, cost, refused = readDay(values[k])
      record.past[day] = {sum(requests, record.stored[1]), sum(cost, record.stored[2]), sum(refused, record.stored[3])}
    elseif record.begun then
      openDay(key, record.listing, values[k])
    end
    for day, sums in pairs(record.past) do command('HSET', key .. ':past', day, format('%d %d %d', unpack(sums))) end
  elseif record.month then
    record.month.unlisted = false
    listMonth(key, record.listing, record.month)
    for start, m in pairs(record.past) do
      if m.keep > 0 then command('HSET', key .. ':past', format('%d', start), encodeMonth(m)) end
    end
  end
end

for k, record in pairs(records) do
  if record.begun then
    addToToday(record.key, nil, record.keep, unpack(record.begun))
  elseif record.stored then
    addToToday(record.key, values[k], nil, unpack(record.stored))
  elseif record.month then
    writeMonth(record.key, record.month)
  end
end
for key in pairs(marked) do call('SET', key, '', 'PX', markerKept) end
if number > 0 then writeLane(KEYS[size + 1], number, '') end
return encode('<dd', now, added) .. table.concat(replies)
