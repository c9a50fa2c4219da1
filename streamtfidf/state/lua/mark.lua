#!lua flags=allow-oom
-- Once a period, and only after the last pass has ended, moves the mark to the previous period's safe point.
-- Returns the pass, and the next headers that it has to look at.
local now, period, token = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local mark = field('mark', '0')
if field('format') and field('cursor', '0') == mark and math.abs(now - field('marked_at', 0)) >= period then
  local next_mark = field('next_mark', '0')
  if next_mark ~= mark or field('last_mark', '0') ~= mark then
    redis.call('HSET', meta, 'last_mark', mark, 'mark', next_mark, 'mark_token', token, 'cursor', '0')
  end
  redis.call('HSET', meta, 'next_mark', safe_point(), 'marked_at', now)
end
local cursor = field('cursor', '0')
local headers = redis.call('ZRANGE', journal, '(' .. cursor, field('mark', '0'), 'BYSCORE', 'LIMIT', 0, 2000)
return {field('mark_token', ''), field('last_mark', '0'), field('mark', '0'), cursor, headers}
