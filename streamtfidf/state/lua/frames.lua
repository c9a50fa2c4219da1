#!lua flags=no-writes
-- The next frames of texts that end after one seq and up to another: about `budget` bytes of them at most.
local after, last, budget = ARGV[1], ARGV[2], tonumber(ARGV[3])
local frames = {}
while budget > 0 and #frames < 500 do
  local frame, score = unpack(redis.call('ZRANGE', texts, '(' .. after, last, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES'))
  if not frame then break end
  frames[#frames + 1], after, budget = frame, score, budget - #frame
end
return frames
