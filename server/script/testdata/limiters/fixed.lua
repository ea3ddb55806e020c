-- Fixed window. ARGV: limit, window in milliseconds.
local limit = tonumber(ARGV[1])
local count = redis.call('INCRBY', KEYS[1], 1)
if count == 1 then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
local ttl = redis.call('PTTL', KEYS[1])
if count > limit then
  return {0, 0, ttl}
end
return {1, limit - count, ttl}
