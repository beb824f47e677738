-- Follows what a check writes, since its watcher may have been cancelled or erased while it ran.
function ops.drop_if_unwatched(chat, id)
  if call('HEXISTS', 'reminders:' .. chat, id) == 1 then return end
  call('HDEL', 'checks:' .. chat, id)
  ops.discard('watched:' .. chat .. ':' .. id)
end
