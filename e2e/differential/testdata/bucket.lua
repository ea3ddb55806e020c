-- Token bucket in a hash that is read by position. Floats go through tostring.
local now, limit, window, cost = ARGV[1] / 1000, tonumber(ARGV[2]), ARGV[3] / 1000, tonumber(ARGV[4])
local rate = limit / window
local last, tokens = now, limit
local stored = redis.call('HGETALL', KEYS[1])
if table.maxn(stored) == 4 then
  last, tokens = tonumber(stored[2]), tonumber(stored[4])
end
last, tokens = now, math.min(limit, tokens + math.abs(now - last) * rate)
local allowed = tokens >= cost
if allowed then
  tokens = tokens - cost
end
redis.call('HSET', KEYS[1], 'last', last, 'tokens', tostring(tokens))
redis.call('EXPIRE', KEYS[1], math.ceil(window) + 3600)
return {tostring(allowed), allowed, tokens, 'wait ' .. math.max(0, cost - tokens) / rate, string.format('%.3f', tokens)}
