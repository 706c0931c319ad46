-- positions orders the ids by their latest change, and removed does so for those that were removed.
-- versions has "POSITION VERSION" for each change whose version is not its position.
-- audit and bulk are the two parts of the audit log, which all collections share.
local state, bodies, positions, removed, versions, audit, bulk = unpack(KEYS)

local function digits(number) return string.format('%d', number) end

-- version_of takes an id's position and its value in versions, which may be that of an earlier change.
local function version_of(position, noted)
  position = tonumber(position)
  if not noted then return position end
  local at, version = noted:match('^(%d+) (%d+)$')
  return tonumber(at) == position and tonumber(version) or position
end

