#!lua flags=allow-oom
-- Creates the corpus if it is missing. Returns the stored format and settings, and changes nothing if they differ.
local format, settings, tuning, idf = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])

if field('format', format) == format and field('settings', settings) == settings then
  redis.call('HSET', meta, 'format', format, 'settings', settings, 'tuning', tuning)
  redis.call('HSET', stats, unpack(idf))
  for _, name in ipairs({'documents', 'terms', 'seq'}) do redis.call('HSETNX', stats, name, '0') end
end
return redis.call('HMGET', meta, 'format', 'settings')
