-- A file is a hash of parts. Its room is booked under its own key, so discarding that gives the room back.

-- Takes (field, value) pairs. A file that was erased meanwhile stays so.
function ops.fill_file(key, ...)
  local expiry = call('ZSCORE', 'expiring', key)
  if not expiry then return end
  call('HSET', key, ...)
  call('PEXPIREAT', key, string.format('%d', expiry))
end

-- Lists a file, and keeps it for `seconds` from now, or with 0 for good.
function ops.list_file(index, key, record, seconds)
  if call('EXISTS', key) == 0 then return 0 end
  call('HSET', index, key, record)
  if seconds == '0' then
    call('PERSIST', key)
    call('ZREM', 'expiring', key)
  else
    call('EXPIRE', key, seconds)
    call('ZADD', 'expiring', now + seconds * 1000, key)
  end
  return 1
end

function ops.drop_file(index, key)
  ops.discard(key)
  call('HDEL', index, key)
end

function ops.drop_unfinished_files(index)
  for _, key in ipairs(call('HKEYS', index)) do
    if not cjson.decode(call('HGET', index, key)).whole then ops.drop_file(index, key) end
  end
end

-- work/ can hold anything that its history held or quoted, so it goes whenever some of that is erased.
table.insert(on_entries_gone, function(conversation)
  local index = 'files:' .. conversation
  for _, key in ipairs(call('HKEYS', index)) do
    if cjson.decode(call('HGET', index, key)).kind == 'work' then ops.drop_file(index, key) end
  end
end)
