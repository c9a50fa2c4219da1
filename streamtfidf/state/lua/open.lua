#!lua flags=allow-oom
-- Creates the corpus if it is missing, or takes it over from format 1. The caller has checked what is stored.
-- A worker of format 1 compares `settings` before each append, so from here on it can add nothing.
local format, settings, versions, epoch, tuning, idf = unpack(ARGV)

local found = field('format')
if not found then
  store_tuning(tuning, idf)
  for _, name in ipairs({'documents', 'terms', 'seq'}) do redis.call('HSETNX', stats, name, '0') end
end
if not found or found == '1' then redis.call('HSET', meta, 'format', format, 'settings', settings, 'epoch', epoch) end
if field('settings') == settings then redis.call('HSET', meta, 'versions', versions) end
