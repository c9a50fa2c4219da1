#!lua
-- Step 3. Redis cannot roll back, so every check comes before the first write. The line above makes it refuse the
-- whole script when it is out of memory.
local batch, entry = cjson.decode(ARGV[1]), ARGV[2]

if field('epoch') ~= batch.epoch then return 'recover' end
for partition, offset in pairs(batch.counted) do
  if field('counted:' .. partition, '') ~= offset then return 'recover' end
end
if field('token', '') ~= batch.previous then return 'replan' end
if redis.call('HLEN', df) ~= batch.terms_before then return 'damaged' end

local token = token_of(batch.header)
redis.call('HSET', entries, token, entry)
redis.call('ZADD', journal, batch.seq, batch.header)
redis.call('HSET', meta, 'token', token, unpack(batch.meta))
redis.call('HSET', stats, 'seq', batch.seq, 'documents', batch.documents, 'terms', batch.terms)
for i, item in ipairs(batch.items) do
  redis.call('HSET', meta, 'counted:' .. item.partition, item.next, 'input', batch.input)
  redis.call('HSET', outbox, item.name, ARGV[2 + i])
end
for i, last in ipairs(batch.frames) do redis.call('ZADD', texts, last, ARGV[2 + #batch.items + i]) end
for i = 3 + #batch.items + #batch.frames, #ARGV do
  local command = cjson.decode(ARGV[i])
  redis.call(command[1], df, unpack(command, 2))
end
redis.call('DEL', turn)
return 'ok'
