-- Sliding window counter in JSON, which moves to the second key at each edge.
local now, limit, window, cost = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local index = math.floor(now / window)
local function read(key)
  return cjson.decode(redis.call('GET', key) or '[0,0]')
end
if redis.call('EXISTS', KEYS[1]) == 1 and read(KEYS[1])[1] < index then
  redis.call('RENAME', KEYS[1], KEYS[2])
end
local current, previous = read(KEYS[1]), read(KEYS[2])
local weight = previous[1] == index - 1 and 1 - now % window / window or 0
local used = current[2] + previous[2] * weight
if math.floor(used) + cost > limit then
  return {err = string.format('LIMITED %g of %d used', used, limit)}
end
redis.call('SETEX', KEYS[1], 86400, cjson.encode({index, current[2] + cost}))
return redis.status_reply(table.concat({index, weight, used}, ' '))
