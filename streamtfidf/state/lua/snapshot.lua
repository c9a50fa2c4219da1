#!lua flags=no-writes
-- The stored settings, the figures, the df of some terms and the workers' heartbeats, all of one moment.
local dfs, heartbeats = {}, {}
for i, term in ipairs(cjson.decode(ARGV[1])) do dfs[i] = tonumber(redis.call('HGET', df, term) or 0) end
for i, name in ipairs(redis.call('HKEYS', workers)) do heartbeats[i] = redis.call('HGET', workers, name) end
return {
  redis.call('HMGET', meta, 'format', 'settings', 'tuning', 'versions', 'epoch', 'last_document'),
  redis.call('HMGET', stats, 'documents', 'terms', 'seq'),
  dfs,
  heartbeats,
}
