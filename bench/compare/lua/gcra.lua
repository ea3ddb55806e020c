-- GCRA. The key holds the time at which its debt is paid, in microseconds.
-- ARGV: limit, window in seconds. Returns limited, remaining, retry in ms.
local limit, window = tonumber(ARGV[1]), ARGV[2] * 1e6
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local interval = math.floor(window / limit)

local paid_at = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now) + interval
local debt = paid_at - now
if debt > window then
  return {1, 0, math.ceil((debt - window) / 1000)}
end
redis.call('SET', KEYS[1], paid_at, 'PX', math.ceil(debt / 1000))
return {0, math.floor((window - debt) / interval), -1}
