#!lua flags=no-writes
-- Returns the mark, the token at `after`, where reading is to end, and the next entries and headers up to a size.
local after, goal, budget = ARGV[1], ARGV[2], tonumber(ARGV[3])

if goal == 'head' then goal = head_seq() elseif goal == 'safe' then goal = safe_point() end
local headers, bodies = {}, {}
for i, header in ipairs(redis.call('ZRANGE', journal, '(' .. after, goal, 'BYSCORE', 'LIMIT', 0, 2000)) do
  headers[i], bodies[i] = header, redis.call('HGET', entries, token_of(header))
  budget = budget - tonumber(string.match(header, '%d+$'))
  if budget <= 0 then break end
end
local here = redis.call('ZRANGE', journal, after, after, 'BYSCORE')[1]
return {field('mark', '0'), field('mark_token', ''), here and token_of(here) or '', goal, headers, bodies}
