#!lua flags=allow-oom
-- Step 6. Goes by committed offsets and never by which batch was sent: after a rollback the same records may stand in
-- other items, and another worker may have appended more since.
local committed = cjson.decode(ARGV[1])
for _, name in ipairs(redis.call('HKEYS', outbox)) do
  local partition, last = string.match(name, '^(%d+):(%d+)')
  if committed[partition] and tonumber(last) <= tonumber(committed[partition]) then
    redis.call('HDEL', outbox, name)
  end
end
