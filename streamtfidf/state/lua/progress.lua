#!lua flags=no-writes
-- For some partitions: the input topic that was counted, their counted offsets, and their outbox items.
local counted, wanted, items = {}, {}, {}
for i, partition in ipairs(cjson.decode(ARGV[1])) do
  counted[i], wanted[partition] = field('counted:' .. partition, false), true
end
for _, name in ipairs(redis.call('HKEYS', outbox)) do
  if wanted[string.match(name, '^%d+')] then items[#items + 1] = redis.call('HGET', outbox, name) end
end
return {field('format', false), field('epoch', ''), field('input', ''), counted, items}
