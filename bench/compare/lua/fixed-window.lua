-- Fixed window, from the key's first call. The key holds a count.
-- ARGV: limit, window in seconds. Returns limited, remaining, retry in ms.
local limit = tonumber(ARGV[1])
local count = redis.call('INCR', KEYS[1])
if count == 1 then
  redis.call('EXPIRE', KEYS[1], ARGV[2])
end
if count > limit then
  return {1, 0, redis.call('PTTL', KEYS[1])}
end
return {0, limit - count, -1}
