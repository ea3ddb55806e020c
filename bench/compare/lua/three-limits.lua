-- A sliding window counter, a token bucket and a fixed window, kept as the other
-- scripts here keep them. Either all are charged or none is.
-- ARGV: limit, window in seconds. Returns limited, remaining, retry in ms.
local limit, window = tonumber(ARGV[1]), ARGV[2] * 1000
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local retry = -1

local number = math.floor(now / window)
local left = (number + 1) * window - now
local counts = redis.call('HMGET', KEYS[1], 'window', 'current', 'previous')
local stored, current, previous = tonumber(counts[1]), 0, 0
if stored == number then
  current, previous = tonumber(counts[2]), tonumber(counts[3])
elseif stored == number - 1 then
  previous = tonumber(counts[2])
end
local used = math.floor(previous * left / window) + current
if used >= limit then
  local fits_at = current < limit and (limit - current) * window / previous or 0
  retry = math.floor(left - fits_at) + 1
end

local rate, tokens = limit / window, limit
local bucket = redis.call('HMGET', KEYS[2], 'tokens', 'at')
if bucket[1] then
  tokens = math.min(limit, bucket[1] + math.max(now - bucket[2], 0) * rate)
end
if tokens < 1 then
  retry = math.max(retry, math.ceil((1 - tokens) / rate))
end

local count = tonumber(redis.call('GET', KEYS[3])) or 0
if count >= limit then
  retry = math.max(retry, redis.call('PTTL', KEYS[3]))
end
if retry >= 0 then
  return {1, 0, retry}
end

if stored == number then
  redis.call('HINCRBY', KEYS[1], 'current', 1)
else
  redis.call('HSET', KEYS[1], 'window', number, 'current', 1, 'previous', previous)
  redis.call('PEXPIRE', KEYS[1], left + window)
end
redis.call('HSET', KEYS[2], 'tokens', tokens - 1, 'at', now)
redis.call('PEXPIRE', KEYS[2], math.ceil((limit - tokens + 1) / rate))
if redis.call('INCR', KEYS[3]) == 1 then
  redis.call('PEXPIRE', KEYS[3], window)
end
return {0, math.min(limit - used, math.floor(tokens), limit - count) - 1, -1}
