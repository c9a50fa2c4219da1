#!lua flags=allow-oom
-- One step of a compaction pass, which refuses unless the pass is where the caller saw it and the caller's replica is
-- of this journal. It moves one of the pass's two cursors to `last`, and replaces what lies behind it.
local step = cjson.decode(ARGV[1])

if field('mark_token') ~= step.mark_token or field('cursor') ~= step.cursor
  or field('text_cursor', '0') ~= step.text_cursor or token_at(step.replica_seq) ~= step.replica_token then
  return 0
end
if step.dropped then  -- These frames of texts give way to those in ARGV.
  for _, last in ipairs(step.dropped) do redis.call('ZREMRANGEBYSCORE', texts, last, last) end
  for i, last in ipairs(step.added) do redis.call('ZADD', texts, last, ARGV[1 + i]) end
  redis.call('HSET', meta, 'text_cursor', step.last)
  return 1
end
if step.header then  -- The entries after `first` give way to the one in ARGV.
  for _, old in ipairs(redis.call('ZRANGE', journal, '(' .. step.first, step.last, 'BYSCORE')) do
    redis.call('HDEL', entries, token_of(old))
  end
  redis.call('ZREMRANGEBYSCORE', journal, '(' .. step.first, step.last)
  redis.call('HSET', entries, token_of(step.header), ARGV[2])
  redis.call('ZADD', journal, step.last, step.header)
end
redis.call('HSET', meta, 'cursor', step.last)
return 1
