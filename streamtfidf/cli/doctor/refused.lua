#!lua flags=no-writes
-- Those of the commands in ARGV that the caller may not use on the key. None of them is run.
local refused = {}
for _, command in ipairs(ARGV) do
  if not redis.acl_check_cmd(command, KEYS[1], KEYS[1], KEYS[1], KEYS[1]) then refused[#refused + 1] = command end
end
return refused
