-- Exact log in a list, newest first, pushed with one unpack.
local now, limit, window, cost = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
if cost == 0 or cost > limit then
  return redis.error_reply('cost must be from 1 to ' .. limit)
end
local blocker = tonumber(redis.call('LINDEX', KEYS[1], limit - cost))
if blocker and blocker > now - window then
  return false
end
local stamps = {}
for i = 1, ARGV[4] do
  stamps[i] = now
end
redis.call('LPUSH', KEYS[1], unpack(stamps))
return {redis.call('LTRIM', KEYS[1], 0, limit - 1), redis.call('LLEN', KEYS[1])}
