#!lua flags=allow-oom
-- Moves the pass's cursor to `last`, and if an entry is given, puts it in place of those after `first` up to there.
-- Refuses unless the pass is where the caller saw it and the caller's replica is of this journal.
local mark_token, cursor, replica_seq, replica_token, first, last, header, entry = unpack(ARGV)

local here = redis.call('ZRANGE', journal, replica_seq, replica_seq, 'BYSCORE')[1]
if field('mark_token') ~= mark_token or field('cursor') ~= cursor or not here or token_of(here) ~= replica_token then
  return 0
end
if header then
  for _, old in ipairs(redis.call('ZRANGE', journal, '(' .. first, last, 'BYSCORE')) do
    redis.call('HDEL', entries, token_of(old))
  end
  redis.call('ZREMRANGEBYSCORE', journal, '(' .. first, last)
  redis.call('HSET', entries, token_of(header), entry)
  redis.call('ZADD', journal, last, header)
end
redis.call('HSET', meta, 'cursor', last)
return 1
