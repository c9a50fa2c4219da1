#!lua flags=no-writes
-- The stored settings, the figures and the df of some terms, all of one moment.
local dfs = {}
for i, term in ipairs(cjson.decode(ARGV[1])) do dfs[i] = tonumber(redis.call('HGET', df, term) or 0) end
return {
  redis.call('HMGET', meta, 'format', 'settings', 'tuning'),
  redis.call('HMGET', stats, 'documents', 'terms', 'seq'),
  dfs,
}
