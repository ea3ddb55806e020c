-- GCRA on a stored float, with arithmetic straight on strings.
redis.replicate_commands()
local interval = ARGV[3] / ARGV[2]
local arrival = math.max(redis.call('GET', KEYS[1]) or 0, ARGV[1]) + interval * ARGV[4]
local slack = ARGV[1] - (arrival - ARGV[3])
if slack < 0 then
  return {false, tostring(-slack), slack / interval}
end
redis.call('SET', KEYS[1], arrival, 'PX', 2 ^ 40)
return {true, tostring(arrival), slack / interval, slack % interval * 1e6}
