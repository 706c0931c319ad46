-- The load for wrk. Arguments: a file with one body a line, the number of callers, how many requests
-- have gone before, and text that every reply must hold. It takes the bodies in turn, and the callers
-- in a scattered order.
--
-- In a body, ###### stands for the caller. NEW_MARK stands for zeros, but in every tenth request for
-- that request's number. A bearer token and a tab may stand before a body.
local NEW_MARK = "@@@@@@@@@@"
local bodies, callers, turn, wanted = {}, 0, 0, ""
wrong, example = 0, ""

local function split(text, mark)
  local parts, from = {}, 1
  while true do
    local first, last = text:find(mark, from, true)
    parts[#parts + 1] = text:sub(from, first and first - 1 or -1)
    if not first then
      return parts
    end
    from = last + 1
  end
end

function init(args)
  for line in io.lines(args[1]) do
    local token, body = line:match("^([^\t]*)\t(.*)$")
    local headers = { ["Content-Type"] = "application/json", Authorization = token and "Bearer " .. token }
    local around = split(wrk.format("POST", nil, headers, body or line), NEW_MARK)
    bodies[#bodies + 1] = { around = around, repeated = split(table.concat(around, "0000000000"), "######") }
  end
  callers, turn, wanted = tonumber(args[2]), tonumber(args[3]), args[4]
end

function request()
  turn = turn + 1
  local body = bodies[turn % #bodies + 1]
  local parts = body.repeated
  if #body.around > 1 and turn % 10 == 0 then
    parts = split(table.concat(body.around, string.format("%010d", turn)), "######")
  end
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
