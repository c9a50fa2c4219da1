#!lua flags=allow-oom
-- Moves the mark to the safe point of its previous move, but never before the last pass has ended. It does so once a
-- period, and early if many documents have been removed and nobody has been replaying for a while.
-- Returns the pass, and the next headers that it has to look at.
local now, token = ARGV[1], ARGV[2]
local period, pause, many = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

local function since(name)
  return math.abs(now - field(name, 0))
end

if redis.call('HDEL', meta, 'replaying') == 1 then redis.call('HSET', meta, 'replayed_at', now) end
-- Every seq that did not add to N left something in the journal to drop.
local waste = head_seq() - (redis.call('HGET', stats, 'documents') or 0)
local early = waste - field('waste', 0) >= many and since('marked_at') >= pause and since('replayed_at') >= pause

local mark = field('mark', '0')
if field('format') and field('cursor', '0') == mark and (since('marked_at') >= period or early) then
  local next_mark = field('next_mark', '0')
  if next_mark ~= mark or field('last_mark', '0') ~= mark then
    redis.call('HSET', meta, 'last_mark', mark, 'mark', next_mark, 'mark_token', token, 'cursor', '0', 'text_cursor', '0')
  end
  redis.call('HSET', meta, 'next_mark', safe_point(), 'marked_at', now, 'waste', string.format('%.0f', waste))
end
local cursor = field('cursor', '0')
local headers = redis.call('ZRANGE', journal, '(' .. cursor, field('mark', '0'), 'BYSCORE', 'LIMIT', 0, 2000)
return {field('mark_token', ''), field('last_mark', '0'), field('mark', '0'), cursor, field('text_cursor', '0'), headers}
