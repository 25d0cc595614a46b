-- Hands INFO cacheguard to redis_exporter: run it with --script cacheguard.lua.
-- The exporter gives a script's values one label, `key`. This fills it with
-- "metric,status,guard", and prometheus.yml splits that into a name and labels.

local function set(words)
  local members = {}
  for word in words:gmatch("%S+") do members[word] = true end
  return members
end

local statuses = set("hit refresh stale null absent invalid lock wait limited miss")
local counters = set("fills refused_fills lapsed_leases unfiltered healed invalidations panics")
local values = {}

local function emit(prefix, field, value, guard)
  -- The exporter drops everything after a value that is not a number.
  if not tonumber(value) then return end
  local metric, status = field, ""
  if statuses[field] then
    metric, status = "replies_total", field
  elseif counters[field] then
    metric = field .. "_total"
  end
  values[#values + 1] = prefix .. metric .. "," .. status .. "," .. guard
  values[#values + 1] = value
end

-- A label must be UTF-8 and a pattern need not be, so only printable ASCII is decoded.
local function readable(hex)
  local byte = tonumber(hex, 16)
  return byte >= 32 and byte < 127 and hex ~= "25" and string.char(byte)
end

for field, value in redis.call("INFO", "cacheguard"):gmatch("\ncacheguard_([%w_]+):([^\r]*)") do
  local pattern, rest = value:match("^pattern=([^,]*)(.*)")
  if pattern then
    local guard = pattern:gsub("%%(%x%x)", readable)
    for name, number in rest:gmatch(",([%w_]+)=([^,]*)") do
      emit("cacheguard_guard_", name, number, guard)
    end
  else
    emit("cacheguard_", field, value, "")
  end
end

emit("cacheguard_", "loaded", #values > 0 and "1" or "0", "")
return values
