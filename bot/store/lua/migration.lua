-- Starting a migration, and the writes that only a migration needs.

-- Whichever process holds the poll lane is alive while it renews. In format 2 it does so only when asked.
local function older_release_runs(quiet_ms, lease_ms)
  local lease = lease_key('poll', 'telegram')
  local due = tonumber(call('ZSCORE', 'poll:due', 'telegram')) or 0
  if due > now + lease_ms then call('ZADD', 'poll:due', now + lease_ms, 'telegram') end -- the clock went back
  if call('HEXISTS', lease, 'token') == 0 then return due > now - quiet_ms end
  if due <= now and call('HSETNX', lease, 'overdue', 1) == 1 then
    due = now
    call('ZADD', 'poll:due', due, 'telegram')
  end
  if due <= now then ops.signal('poll') end
  return due > now - lease_ms
end

-- Raises the format and queues its migration, unless an older release runs. Replies the format that is stored then.
function ops.raise_format(quiet_ms, lease_ms)
  call('SET', 'format', FORMAT, 'NX')
  local stored = tonumber(call('GET', 'format'))
  if stored >= FORMAT or older_release_runs(quiet_ms, lease_ms) then return stored end
  ops.drop('poll', 'telegram')
  ops.push('migration', 'data', stored, 0, 1, '')
  call('SET', 'format', FORMAT)
  return FORMAT
end

-- Its holder can write no more, and whoever claims the lane next takes it over.
function ops.void_lease(key)
  if call('HEXISTS', key, 'token') == 1 then call('HSET', key, 'token', '') end
end

-- A hash that has expired since it was read stays gone.
function ops.hset_existing(key, field, value)
  if call('HEXISTS', key, field) == 1 then call('HSET', key, field, value) end
end
