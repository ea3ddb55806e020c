-- Sorted-set log. ARGV: limit, window in milliseconds.
local key, limit, window = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
redis.call('ZREMRANGEBYSCORE', key, 0, now - window * 1000)
local count = redis.call('ZCARD', key)
if count >= limit then
  return {0, 0}
end
redis.call('ZADD', key, now, time[1] .. time[2] .. ':' .. count)
redis.call('PEXPIRE', key, window)
return {1, limit - count - 1}
