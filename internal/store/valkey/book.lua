
-- Reads and trims the ledger.
--
-- KEYS     for each record, its own key and that of its past
-- ARGV[2]  which of the functions below to call for each record, with ARGV[3] and ARGV[4]
-- Reply    the time, and for each record a list of fields and values, in which the running day or month is 'running'
local work = {}

function work.months(key, past)
  local fields = readHash(past)
  fields[#fields + 1], fields[#fields + 2] = 'running', call('MGET', key)[1] or ''
  return fields
end

-- days gives the label, and then the days of a range. It reads the range or the whole hash, whichever is shorter.
function work.days(key, past, from, to)
  local fields = {'label', command('HGET', past, 'label') or ''}
  if command('HLEN', past) <= to - from then
    local all = readHash(past)
    for i = 1, #all, 2 do
      local day = tonumber(all[i])
      if day and day >= from and day <= to then fields[#fields + 1], fields[#fields + 2] = all[i], all[i + 1] end
    end
  else
    local names = {}
    for day = from, to do names[#names + 1] = format('%d', day) end
    for i, value in ipairs(command('HMGET', past, unpack(names))) do
      if value then fields[#fields + 1], fields[#fields + 2] = names[i], value end
    end
  end
  local day, requests, cost, refused = readDay(call('MGET', key)[1])
  if day >= from and day <= to then fields[#fields + 1], fields[#fields + 2] = tostring(day), format('%d %d %d', requests, cost, refused) end
  return fields
end

-- extent gives the first and the last day of a range that has any use. Without any, the first is after the last.
function work.extent(key, past, from, to)
  local fields, first, last = work.days(key, past, from, to), to + 1, from - 1
  for i = 3, #fields, 2 do
    local day = tonumber(fields[i])
    first, last = min(first, day), max(last, day)
  end
  return {format('%d', first), format('%d', last)}
end

-- trim removes what ended longer ago than keep, and sets the expiry of the rest. The last key is the index.
function work.trim(key, past, keep)
  local isDay, value, fields, index = key:sub(-5) == ':.day', call('MGET', key)[1], readHash(past), KEYS[#KEYS]
  local newest = 0
  for i = 1, #fields, 2 do
    local number = tonumber(fields[i])
    local ends = number and (isDay and (number + 1) * DAY_LENGTH or #fields[i + 1] > MONTH_SIZE and decode('<d', fields[i + 1]) or 0)
    if ends and ends + keep <= now then
      command('HDEL', past, fields[i], 'label ' .. fields[i])
    elseif ends then
      newest = max(newest, ends)
    end
  end
  local m = not isDay and readMonth(value)
  local ends = m and m.ends or isDay and (readDay(value) + 1) * DAY_LENGTH or 0
  if ends > 0 then command('PEXPIREAT', key, m and expiryOf(m, keep) or milliseconds(ends + keep)) end
  if isDay and ends + keep <= now then call('DEL', key) end
  if max(newest, ends) + keep <= now then
    call('DEL', past)
    command('ZREM', index, key:match('{.*'))
  else
    command('PEXPIREAT', past, milliseconds(now + keep + 93 * DAY_LENGTH))
    command('PEXPIREAT', index, milliseconds(now + keep + 93 * DAY_LENGTH))
  end
  return {}
end

local replies, each = {format('%d', now)}, work[ARGV[2]]
for k = 1, #KEYS - 1, 2 do replies[#replies + 1] = each(KEYS[k], KEYS[k + 1], tonumber(ARGV[3]), tonumber(ARGV[4])) end
return replies
