#!lua name=streamtfidf
-- FCALL_RO streamtfidf_idf 2 STATS_KEY DF_KEY TERM...: each term's current IDF as text, or nil where it is undefined.
local function idf(keys, terms)
  local stats = redis.call('HMGET', keys[1], 'documents', 'idf_scale', 'idf_a', 'idf_b', 'idf_c')
  local documents, scale, a, b, c = unpack(stats)
  local idfs = {}
  for i, term in ipairs(terms) do
    local df = redis.call('HGET', keys[2], term) or 0
    idfs[i] = documents and documents + a > 0 and df + b > 0
      and string.format('%.17g', math.max(0, scale * math.log((documents + a) / (df + b)) + c))
  end
  return idfs
end

redis.register_function{function_name = 'streamtfidf_idf', callback = idf, flags = {'no-writes'}}
