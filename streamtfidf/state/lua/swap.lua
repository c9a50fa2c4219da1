#!lua flags=allow-oom
-- Ends `reindex`: puts the draft's counts, journal and texts in place of the corpus's, unless either has changed since
-- the caller saw it. The counted offsets stay. The draft's keys follow the corpus's in KEYS.
local draft_stats, draft_df, draft_meta, draft_journal, draft_entries, _, _, _, draft_texts = unpack(KEYS, #KEYS / 2 + 1)
local epoch, token, draft_token = unpack(ARGV)

if field('epoch') ~= epoch or field('token', '') ~= token then return 'changed' end
local draft = redis.call('HMGET', draft_meta, 'settings', 'versions', 'epoch', 'token')
if not draft[1] or (draft[4] or '') ~= draft_token then return 'changed' end
-- Redis cannot roll back, so no command may be refused halfway.
if not (redis.acl_check_cmd('UNLINK', df) and redis.acl_check_cmd('RENAME', draft_df, df)) then return 'refused' end

for new, old in pairs({[draft_df] = df, [draft_journal] = journal, [draft_entries] = entries, [draft_texts] = texts}) do
  redis.call('UNLINK', old)
  redis.pcall('RENAME', new, old)  -- An empty one does not exist.
end
redis.call('HSET', stats, 'terms', redis.call('HGET', draft_stats, 'terms'))
redis.call('HSET', meta, 'settings', draft[1], 'versions', draft[2], 'epoch', draft[3], 'token', draft_token)
redis.call('HDEL', meta, 'mark', 'mark_token', 'last_mark', 'next_mark', 'cursor', 'text_cursor', 'floor')
return 'ok'
