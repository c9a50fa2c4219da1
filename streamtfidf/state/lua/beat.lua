#!lua flags=allow-oom
-- Stores a worker's heartbeat, and forgets those of workers that died long ago. The owner of partition 0 also sends
-- its tuning, so the stored settings are always those of a worker that is at work.
local epoch, name, heartbeat, oldest, tuning, idf = unpack(ARGV)

if field('epoch') ~= epoch then return end
for _, other in ipairs(redis.call('HKEYS', workers)) do
  if cjson.decode(redis.call('HGET', workers, other)).time < tonumber(oldest) then redis.call('HDEL', workers, other) end
end
redis.call('HSET', workers, name, heartbeat)
if tuning and tuning ~= field('tuning') then store_tuning(tuning, idf) end
