-- GCRA. ARGV: limit, window in milliseconds.
local limit = tonumber(ARGV[1])
local window = ARGV[2] / 1000
local interval = window / limit
local time = redis.call('TIME')
local now = (time[1] - 1500000000) + time[2] / 1000000
local arrival = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now) + interval
local slack = now - (arrival - window)
if slack < 0 then
  return {0, 0, tostring(-slack), tostring(arrival - interval - now)}
end
redis.call('SET', KEYS[1], arrival, 'EX', math.ceil(arrival - now))
return {1, slack / interval, '-1', tostring(arrival - now)}
