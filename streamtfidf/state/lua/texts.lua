#!lua flags=no-writes
-- The frames that may hold the texts of some seqs, which are sorted, and how many of the seqs that covers.
-- Gives no frame to a replica of another journal, whose seqs mean other documents. Behind the mark, where entries are
-- merged, only the epoch can tell.
local epoch, seq, token, budget = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local seqs, frames, covered = cjson.decode(ARGV[5]), {}, 0

if field('epoch', '') ~= epoch or (token_at(seq) ~= token and tonumber(seq) > tonumber(field('mark', '0'))) then
  return {#seqs, frames}
end
for i, wanted in ipairs(seqs) do
  if tonumber(wanted) > covered then
    if budget <= 0 then return {i - 1, frames} end
    local frame, last = unpack(redis.call('ZRANGE', texts, wanted, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES'))
    if not frame then break end
    frames[#frames + 1], covered, budget = frame, tonumber(last), budget - #frame
  end
end
return {#seqs, frames}
