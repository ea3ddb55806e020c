-- Token bucket. The hash holds the tokens left and when they were counted.
-- ARGV: limit, window in seconds. Returns limited, remaining, retry in ms.
local limit, window = tonumber(ARGV[1]), ARGV[2] * 1000
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local rate = limit / window

local state = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = limit
if state[1] then
  tokens = math.min(limit, state[1] + math.max(now - state[2], 0) * rate)
end
if tokens < 1 then
  return {1, 0, math.ceil((1 - tokens) / rate)}
end
tokens = tokens - 1
redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now)
redis.call('PEXPIRE', KEYS[1], math.ceil((limit - tokens) / rate))
return {0, math.floor(tokens), -1}
