
-- Months and days, for take.lua and record.lua. This mirrors month.go of package count.
--
-- ARGV[2]  for a month or a day, in place of per and limit: where its terms and its listing start in ARGV[5]
-- ARGV[5]  terms: the codes of the billing day and the zone; the limit; how long statements are kept; a code
--          for the former IDs; flags, 1 if the month may be written and 2 if callers may bring its calendar; the top-ups, each with its time, the limit and
--          the capacity that it adds. Then the month that the client proposes: the start of the stored month
--          that it follows from, or -1 if that is not known; its start, end, codes and calendar. Then the former IDs.
--          listing: how long the record is kept; the tag of its index; its label.
-- ARGV[6]  the number of the run, or 0 if it writes nothing to the ledger; then what each script describes.
--          The key after the counts is then the run's lane.
--
-- The keys that are seldom needed are derived from a record's own. For a cluster they are declared too.
-- An error undoes nothing, so whatever can be repeated is written first, and the sums and the lane last.
local MONTH, DAY = 6, 7
local DAY_LENGTH, FINAL_AFTER, MAX_SUM = 864e8, 600e6, 2^53 - 1
local MONTH_FORMAT, MONTH_SIZE = '<ddddddddddddddddd', 136
-- A month in which no other count was found is not searched again for CHECK_EVERY.
local CHECK_EVERY, RUN_KEPT_MS = 60e6, 35 * 864e5
local max, format = math.max, string.format

local function sum(a, b)
  a = a + b
  return a > MAX_SUM and MAX_SUM or a < -MAX_SUM and -MAX_SUM or a
end

-- command names the command in an error, which not every server does, and replaces a key of another type.
local function command(name, key, ...)
  local reply = redis.pcall(name, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if not reply.err:find('^WRONGTYPE') then error({err = reply.err .. ' (' .. name:lower() .. ')'}) end
  call('DEL', key)
  return call(name, key, ...)
end

local function hasPassed(lane, number)
  return lane and #lane >= 16 and decode('<d', lane) >= number
end

local function writeLane(key, number, refusals)
  call('SET', key, encode('<dd', number, now) .. refusals, 'PX', RUN_KEPT_MS)
end

-- list puts a record in the index of its slot, and labels it. It returns how long the record is kept.
local function list(key, listing, field)
  local keep, tag, label = decode('<dBc0I4c0', ARGV[5], listing)
  local prefix, name = key:match('^([^{]*)(.*)')
  local index, expires = prefix .. '{' .. tag .. '}:.index', milliseconds(now + keep + 93 * DAY_LENGTH)
  command('ZADD', index, '0', name)
  command('PEXPIREAT', index, expires)
  command('HSET', key .. ':past', field, label)
  command('PEXPIREAT', key .. ':past', expires)
  return keep
end

-- Days

local function readDay(value)
  if value and #value == 32 then return decode('<dddd', value) end
  return -1, 0, 0, 0
end

-- openDay lists a day that is about to begin, and puts the one that it replaces among the past ones.
local function openDay(key, listing, value)
  local keep, day, requests, cost, refused = list(key, listing, 'label'), readDay(value)
  if day >= 0 then command('HSET', key .. ':past', day, format('%d %d %d', requests, cost, refused)) end
  return keep
end

-- addToToday adds to the running day. keep is nil unless openDay has been called.
local function addToToday(key, value, keep, moreRequests, moreCost, moreRefused)
  if keep then
    local today = floor(now / DAY_LENGTH)
    call('SET', key, encode('<dddd', today, moreRequests, moreCost, moreRefused), 'PXAT', milliseconds((today + 1) * DAY_LENGTH + keep))
  else
    local _, requests, cost, refused = decode('<dddd', value)
    call('SETRANGE', key, '8', encode('<ddd', sum(requests, moreRequests), sum(cost, moreCost), sum(refused, moreRefused)))
  end
end

-- Months

local function readMonth(value)
  if not value or #value <= MONTH_SIZE then return nil end
  local ends, used, over, start, forgiven, limit, limitSince, overBefore, resetAt, keep, day, zone, checkedUntil, checkedCode,
    covered, coveredBefore, overFloor = decode(MONTH_FORMAT, value)
  if not (start > 0 and start < ends and ends < now + 93 * DAY_LENGTH) then return nil end
  return {
    ends = ends, used = used, over = over, start = start, forgiven = forgiven, limit = limit, limitSince = limitSince,
    overBefore = overBefore, resetAt = resetAt, keep = keep, day = day, zone = zone, checkedUntil = checkedUntil,
    checkedCode = checkedCode, covered = covered, coveredBefore = coveredBefore, floor = overFloor, calendar = value:sub(MONTH_SIZE + 1),
  }
end

local function encodeMonth(m)
  return encode(MONTH_FORMAT, m.ends, m.used, m.over, m.start, m.forgiven, m.limit, m.limitSince, m.overBefore,
    m.resetAt, m.keep, m.day, m.zone, m.checkedUntil, m.checkedCode, m.covered, m.coveredBefore, m.floor) .. m.calendar
end

-- limitFrom returns the limit of a month that began at start, and the capacity that its top-ups add.
local function limitFrom(terms, start)
  local limit, _, _, _, topUps, position = decode('<dddBI4', ARGV[5], terms + 16)
  local added = 0
  for _ = 1, topUps do
    local at, raised, capacity
    at, raised, capacity, position = decode('<ddd', ARGV[5], position)
    if at >= start then limit, added = raised, capacity end
  end
  return limit, added
end

local function newMonth(terms, start, ends)
  return {
    start = start, ends = ends, used = 0, over = 0, forgiven = 0, limit = limitFrom(terms, start), limitSince = 0,
    overBefore = 0, resetAt = 0, keep = 0, checkedUntil = 0, checkedCode = 0, covered = 0, coveredBefore = 0, floor = 0, rewrite = true,
  }
end

-- findSources returns the other counts whose use may belong to this month, or nil. Those are the counts of
-- version 1 under its own and its former IDs, and the months under its former IDs.
local function findSources(key, formers)
  local prefix, tag, id = key:match('^([^{]*)v2:({[^}]*}:)(.*)')
  local keys, sources = {}, nil
  for former in (formers .. ' ' .. id):gmatch('%S+') do
    local own = prefix .. 'v2:' .. tag .. former
    keys[#keys + 1], keys[#keys + 2], keys[#keys + 3] = prefix .. 'v1:' .. tag .. former, own .. ':carried', own
  end
  local values = call('MGET', unpack(keys, 1, #keys - 1))
  for i = 1, #keys, 3 do
    local ends, used = readCalendarWindow(values[i], 31 * DAY_LENGTH)
    if ends > 0 then
      local carriedEnd, carried = readCalendarWindow(values[i + 1], 31 * DAY_LENGTH)
      sources = sources or {}
      sources[#sources + 1] = {
        start = 0, ends = ends, calendar = '', used = used - (carriedEnd == ends and carried or 0), over = 0, forgiven = 0,
        copy = keys[i + 1], value = values[i],
      }
    end
    local former = readMonth(values[i + 2])
    if former and now < former.ends then
      sources, former.key = sources or {}, keys[i + 2]
      sources[#sources + 1] = former
    end
  end
  return sources
end

-- carry adds to a month what its sources have gained. A month that has ended takes only from those that have too.
local function carry(m, sources, taken)
  for _, source in ipairs(sources) do
    if not source.taken and source.ends > m.start and now < m.ends + FINAL_AFTER and (now < m.ends or source.ends <= m.ends)
      and (source.used ~= 0 or source.key) then
      m.used, m.over, m.forgiven = sum(m.used, source.used), sum(m.over, source.over), sum(m.forgiven, source.forgiven)
      if source.key then
        m.overBefore, m.floor = sum(m.overBefore, source.overBefore), sum(m.floor, source.floor)
        m.covered, m.coveredBefore = sum(m.covered, source.covered), sum(m.coveredBefore, source.coveredBefore)
      end
      source.taken, taken[#taken + 1] = true, source
    end
  end
end

-- latestOf stands in for a month that is not stored, with the period of its source that ends last.
local function latestOf(sources)
  local latest = {start = 0, ends = 0, calendar = '', used = 0}
  for _, source in ipairs(sources or {}) do
    if source.ends > latest.ends then latest.start, latest.ends, latest.calendar = source.start, source.ends, source.calendar end
    if now < source.ends then latest.used = latest.used + source.used end
  end
  return latest
end

local function keeps(stored, brought)
  return stored == brought or brought % 2 == 1 and stored % 2 == 0
end

-- openMonth returns the month that runs now, with changed set if it is worth writing though nothing is spent.
-- If only the client can work out that month, it returns the stored one, with stale set. Late use has a
-- calendar that may be out of date, so it cannot move the end of a month that is running.
local function openMonth(key, value, terms, isLate)
  local day, zone, _, keep, formersCode, flags, topUps, position = decode('<dddddBI4', ARGV[5], terms)
  local m, mayWrite = readMonth(value), flags % 2 == 1
  local current = m and now < m.ends and (isLate or keeps(m.day, day) and keeps(m.zone, zone))
  if not (current and mayWrite and not isLate and now < m.checkedUntil and m.checkedCode == formersCode) then
    local follows, start, ends, nextDay, nextZone, calendar, formers = decode('<dddddBc0Hc0', ARGV[5], position + 24 * topUps)
    local sources, taken = findSources(key, formers), {}
    local latest = latestOf(sources)
    if m and sources then carry(m, sources, taken) end
    if not current then
      local stored = m or latest
      local accepted = follows == stored.start
      if follows < 0 and start <= now then
        accepted = m and m.ends <= start and m.day == day and m.zone == zone or
          not m and (latest.ends == 0 or latest.ends == start or latest.ends == ends)
      end
      if not (accepted and now < ends) then
        stored.stale = true
        return stored
      end
      if not m or m.start ~= start then
        local ended = m
        m = newMonth(terms, start, ends)
        if ended then m.ended, ended.ends = ended, min(ended.ends, start) end
        if sources then carry(m, sources, taken) end
      end
      m.ends, m.day, m.zone, m.calendar, m.rewrite, m.unlisted = ends, nextDay, nextZone, calendar, true, true
      m.changed = follows >= 0 and stored.ends > 0
    end
    if taken[1] then m.taken, m.changed, m.rewrite = taken, true, true end
    if latest.ends <= now then m.checkedUntil, m.checkedCode, m.rewrite = now + CHECK_EVERY, formersCode, true end
  end
  if keep > 0 and keep ~= m.keep then m.keep, m.rewrite, m.unlisted = keep, true, true end
  m.unlisted, m.mayWrite, m.ownCalendar = m.unlisted and keep > 0, mayWrite, flags >= 2
  return m
end

-- steadyMonth is a shortcut past openMonth, for a running month in which nothing but the use can change. It
-- returns what spend and writeMonth need, and take.lua's reply.
local function steadyMonth(value, terms)
  if #value <= MONTH_SIZE then return nil end
  local ends, used, over, start, _, limit, limitSince, _, resetAt, keep, day, zone, checkedUntil, checkedCode = decode('<dddddddddddddd', value)
  local newDay, newZone, newLimit, newKeep, formersCode, flags, topUps = decode('<dddddBI4', ARGV[5], terms)
  if start <= now and now < ends and now < checkedUntil and checkedCode == formersCode and flags % 2 == 1 and topUps == 0
    and day == newDay and zone == newZone and limit == newLimit and keep == newKeep then
    return {used = used, over = over, limit = limit}, encode('<Bdddddd', 6, max(now, limitSince, resetAt), start, ends, used, resetAt, over)
  end
end

-- describeStale is the reply for a stale month: its start, end and use, and its calendar, padded.
local function describeStale(m)
  local calendar = m.calendar .. string.rep(' ', -#m.calendar % 8)
  return encode('<Bdddd', 4 + #calendar / 8, -1, m.start, m.ends, m.used) .. calendar
end

local function latest(m)
  return max(now, m.start, m.limitSince, m.resetAt)
end

local function setLimit(m, limit, at)
  if limit ~= m.limit and at >= m.limitSince then
    if m.covered > 0 and m.overBefore > 0 then m.coveredBefore, m.floor = sum(m.coveredBefore, m.covered), m.overBefore end
    m.limit, m.limitSince, m.overBefore, m.covered, m.changed, m.rewrite = limit, at + 1, m.over, 0, true, true
  end
end

local function spend(m, amount, limit)
  m.over, m.used = sum(m.over, max(amount - max(limit - (m.used - m.over), 0), 0)), sum(m.used, amount)
end

local function listMonth(key, listing, m)
  if m.unlisted then list(key, listing, format('label %d', m.start)) end
  local ended = m.ended
  if ended and ended.keep > 0 then
    command('HSET', key .. ':past', format('%d', ended.start), encodeMonth(ended))
    if not m.unlisted then command('PEXPIREAT', key .. ':past', milliseconds(now + ended.keep + 93 * DAY_LENGTH)) end
  end
end

-- expiryOf keeps a month for as long as it is on a statement, or may be needed to place the next.
local function expiryOf(m, keep)
  return milliseconds(m.ends + max(keep, (m.ownCalendar ~= false and (m.day % 2 == 0 or m.zone % 2 == 0) and 400 or 28) * DAY_LENGTH))
end

local function writeMonth(key, m)
  if not m.rewrite then
    call('SETRANGE', key, '8', encode('<dd', m.used, m.over))
    return
  end
  for _, source in ipairs(m.taken or {}) do
    if source.key then
      call('DEL', source.key)
    else
      call('SET', source.copy, source.value, 'PXAT', milliseconds(source.ends + 29 * DAY_LENGTH))
    end
  end
  call('SET', key, encodeMonth(m), 'PXAT', expiryOf(m, m.keep))
end

-- readHash returns the fields and values of a small hash in turn.
local function readHash(key)
  local all, cursor = {}, '0'
  repeat
    local page = command('HSCAN', key, cursor, 'COUNT', 1000)
    cursor = page[1]
    for _, item in ipairs(page[2]) do all[#all + 1] = item end
  until cursor == '0'
  return all
end
