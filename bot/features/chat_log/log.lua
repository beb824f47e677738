-- Unless the line has been erased since it was read.
function ops.replace_line(key, id, old, new)
  if not call('ZSCORE', key, old) then return end
  call('ZADD', key, id, new) -- first, or a log of one line would lose its expiry
  call('ZREM', key, old)
end
