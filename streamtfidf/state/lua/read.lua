#!lua flags=no-writes
-- Returns a `Page` of journal.py: the next entries and their headers up to a size, and where they stand.
local after, goal, budget = ARGV[1], ARGV[2], tonumber(ARGV[3])

if goal == 'head' then goal = head_seq() elseif goal == 'safe' then goal = safe_point() end
local headers, bodies = {}, {}
for i, header in ipairs(redis.call('ZRANGE', journal, '(' .. after, goal, 'BYSCORE', 'LIMIT', 0, 2000)) do
  headers[i], bodies[i] = header, redis.call('HGET', entries, token_of(header))
  budget = budget - tonumber(string.match(header, '%d+$'))
  if budget <= 0 then break end
end
return {field('epoch', ''), field('mark', '0'), field('mark_token', ''), field('floor', '0'), token_at(after), goal,
  headers, bodies}
