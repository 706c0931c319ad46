
-- Calendar windows of whole days, for take.lua. This mirrors calendar.go of package count.
--
-- ARGV[4]  for each calendar: 1 if its zone is a default, the length of a window, then six boundaries in
--          order. By the sidecar's clock, now is between the second and the third.
local CALENDAR_SIZE = 64

-- calendarsCoverNow reports whether the store's clock is within one window of the sidecar's window.
local function calendarsCoverNow()
  for position = 1, #ARGV[4], CALENDAR_SIZE do
    local first, _, _, fourth = decode('<dddd', ARGV[4], position + 16)
    if now < first or now >= fourth then return false end
  end
  return true
end

-- nextEnd returns the end of a window that opens now, after one that ended at previous.
local function nextEnd(calendar, previous)
  local defaultZone, shortest, start, position = decode('<ddd', ARGV[4], calendar * CALENDAR_SIZE + 1)
  while true do
    local boundary
    boundary, position = decode('<d', ARGV[4], position)
    if boundary <= now then
      start = boundary
    elseif start == previous then
      return boundary
    elseif defaultZone == 1 and now < previous + shortest and previous % shortest ~= 0 then
      return previous + shortest
    elseif boundary >= previous + shortest then
      return boundary
    end
  end
end

-- writeCalendarWindow stores the total of a window that has nothing in use yet. take.lua updates the others.
local function writeCalendarWindow(key, value, per, calendar, total)
  local ends = readCalendarWindow(value, per)
  if now >= ends then ends = nextEnd(calendar, ends) end
  -- The end is kept for as long as it could make the next window longer.
  call('SET', key, encode('<Bdd', 2, ends - per, total), 'PXAT', milliseconds(ends + per))
end

-- keepEnd is for a running window. One that ends at no boundary may have begun without a calendar, and would
-- then be forgotten at its end.
local function keepEnd(key, value, per, calendar, ends)
  local _, second, third, fourth = decode('<dddd', ARGV[4], calendar * CALENDAR_SIZE + 17)
  if ends ~= second and ends ~= third and ends ~= fourth and ends % per == 0 then
    call('SET', key, value, 'PXAT', milliseconds(ends + per))
  end
end
