-- The load for wrk. Arguments: the body, the number of callers, how many requests have gone before,
-- and text that every reply must hold. It takes the callers in turn, in a scattered order.
local parts, callers, turn, wanted = {}, 0, 0, ""
wrong, example = 0, ""

function init(args)
  local template = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, args[1])
  for part in (template .. "######"):gmatch("(.-)######") do
    parts[#parts + 1] = part
  end
  callers, turn, wanted = tonumber(args[2]), tonumber(args[3]), args[4]
end

function request()
  turn = turn + 1
  return table.concat(parts, string.format("%06d", turn * 7919 % callers))
end

function response(status, _, body)
  if status ~= 200 or not body:find(wanted, 1, true) then
    wrong, example = wrong + 1, status .. " " .. body
  end
end

local thread

function setup(only)
  thread = only
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\nRESULT %d %d %d %d %d %d\n%s", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), thread:get("wrong"),
    errors.connect + errors.read + errors.write + errors.timeout, thread:get("example")))
end
