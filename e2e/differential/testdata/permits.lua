-- Exact log in a sorted set whose binary members carry their cost.
local now, limit, window, cost = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
assert(cost <= limit, 'the cost exceeds the limit')
redis.call('SET', KEYS[2], limit, 'NX')
for _, member in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now - window)) do
  local _, spent = struct.unpack('Bc0I', member)
  redis.call('INCRBY', KEYS[2], spent)
end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
if tonumber(redis.call('GET', KEYS[2])) < cost then
  local oldest = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')
  return {oldest, oldest[2] and oldest[2] + window - now}
end
local id = redis.sha1hex(now .. redis.call('ZCARD', KEYS[1])):sub(1, 8)
redis.call('ZADD', KEYS[1], now + 0, struct.pack('Bc0I', #id, id, cost))
return redis.call('DECRBY', KEYS[2], cost)
