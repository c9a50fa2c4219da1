-- Goes before every script. Offsets and seqs stay strings wherever they are stored, as Lua would round large ones.
local stats, df, meta, journal, entries, outbox, turn, workers, texts = unpack(KEYS)

local function field(name, default)
  return redis.call('HGET', meta, name) or default
end

local function head_seq()
  return redis.call('HGET', stats, 'seq') or '0'
end

-- The head before the oldest batch that is not known to be published.
local function safe_point()
  local safe = head_seq()
  for _, item in ipairs(redis.call('HKEYS', outbox)) do
    local before = string.match(item, '%d+$')
    if tonumber(before) < tonumber(safe) then safe = before end
  end
  return safe
end

-- A header is "token:seq:documents:removals:bytes".
local function token_of(header)
  return string.match(header, '^%x+')
end

-- The token of the entry that ends at a seq, or '' if none does.
local function token_at(seq)
  local header = redis.call('ZRANGE', journal, seq, seq, 'BYSCORE')[1]
  return header and token_of(header) or ''
end

-- Stores the settings that readers follow, and the public constants of the IDF formula that goes with them.
local function store_tuning(tuning, idf)
  redis.call('HSET', meta, 'tuning', tuning)
  redis.call('HSET', stats, unpack(cjson.decode(idf)))
end
