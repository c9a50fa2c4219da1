#!lua flags=allow-oom
-- Leaves word for mark.lua that a replay is under way.
if field('format') then redis.call('HSET', meta, 'replaying', '1') end
