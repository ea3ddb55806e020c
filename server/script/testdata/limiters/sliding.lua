-- Sliding window counter. ARGV: limit, window in milliseconds.
local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local index = math.floor(now / window)
local key = KEYS[1] .. ':' .. index
local current = tonumber(redis.call('GET', key) or '0')
local previous = tonumber(redis.call('GET', KEYS[1] .. ':' .. (index - 1)) or '0')
local used = current + math.floor(previous * (1 - now % window / window))
if used >= limit then
  return {0, 0}
end
if redis.call('INCRBY', key, 1) == 1 then
  redis.call('PEXPIRE', key, window * 2)
end
return {1, limit - used - 1}
