-- Sliding window counter. The hash holds a window's number and two counts.
-- ARGV: limit, window in seconds. Returns limited, remaining, retry in ms.
local limit, window = tonumber(ARGV[1]), ARGV[2] * 1000
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local number = math.floor(now / window)
local left = (number + 1) * window - now

local state = redis.call('HMGET', KEYS[1], 'window', 'current', 'previous')
local stored, current, previous = tonumber(state[1]), 0, 0
if stored == number then
  current, previous = tonumber(state[2]), tonumber(state[3])
elseif stored == number - 1 then
  previous = tonumber(state[2])
end

local used = math.floor(previous * left / window) + current
if used >= limit then
  local fits_at = current < limit and (limit - current) * window / previous or 0
  return {1, 0, math.floor(left - fits_at) + 1}
end
if stored == number then
  redis.call('HINCRBY', KEYS[1], 'current', 1)
else
  redis.call('HSET', KEYS[1], 'window', number, 'current', 1, 'previous', previous)
  redis.call('PEXPIRE', KEYS[1], left + window)
end
return {0, limit - used - 1, -1}
