-- A chat's flood budget: a bucket that refills at one call an interval and, for groups, a sliding window.

-- Takes a slot and returns 0, or returns how many ms to wait. `spare` slots must be left over.
function ops.pace(address, interval, burst, spare, window, window_limit)
  local key, recent = 'pace:' .. address, 'pace:' .. address .. ':recent'
  local state = call('HMGET', key, 'full_at', 'held_until')
  local full_at = math.max(tonumber(state[1]) or 0, now)
  local wait = math.max(full_at - (burst - 1 - spare) * interval, tonumber(state[2]) or 0) - now
  local windowed = tonumber(window_limit) > 0
  if windowed then
    wait = math.max(wait, (call('LINDEX', recent, window_limit - 1) or 0) + window - now)
  end
  if wait > 0 then return wait end
  call('HSET', key, 'full_at', full_at + interval)
  call('PEXPIREAT', key, full_at + interval)
  if windowed then
    call('LPUSH', recent, now)
    call('LTRIM', recent, 0, 31)
    call('PEXPIRE', recent, window)
  end
  return 0
end

function ops.hold(address, ms)
  local key = 'pace:' .. address
  local held_until = math.max(now + ms, tonumber(call('HGET', key, 'held_until')) or 0)
  call('HSET', key, 'held_until', held_until)
  call('PEXPIREAT', key, held_until + 5000)
end
