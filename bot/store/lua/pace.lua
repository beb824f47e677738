-- A chat's flood budget: a bucket that refills at one call an interval and, for groups, a sliding window.

-- The budget's own time, which never goes back when the server's clock does. It is `at_least` by now.
local function pace_time(key, at_least)
  local state = call('HMGET', key, 'seen', 'skew')
  local time = math.max(now + (state[2] or 0), tonumber(state[1]) or 0, tonumber(at_least))
  call('HSET', key, 'seen', time, 'skew', time - now)
  return time
end

local function pace_lasts(key, ms)
  call('PEXPIRE', key, math.max(ms, call('PTTL', key)))
end

-- Takes a slot, or says how many ms to wait; also gives the time when that is over. `spare` slots must be left
-- over, and for a while after a hold, the last call must be `wary_gap` old.
function ops.pace(address, interval, burst, spare, window, window_limit, wary_gap, waited_until)
  local key, recent = 'pace:' .. address, 'pace:' .. address .. ':recent'
  local time = pace_time(key, waited_until)
  local state = call('HMGET', key, 'full_at', 'held_until', 'wary_until', 'last')
  local full_at = math.max(tonumber(state[1]) or 0, time)
  local free_at = math.max(full_at - (burst - 1 - spare) * interval, tonumber(state[2]) or 0)
  if (tonumber(state[3]) or 0) > time then free_at = math.max(free_at, (state[4] or 0) + wary_gap) end
  local windowed = tonumber(window_limit) > 0
  if windowed then
    free_at = math.max(free_at, (call('LINDEX', recent, window_limit - 1) or 0) + window)
  end
  if free_at > time then
    pace_lasts(key, free_at - time)
    return {free_at - time, free_at}
  end
  call('HSET', key, 'full_at', full_at + interval, 'last', time)
  pace_lasts(key, math.max(full_at + interval - time, windowed and tonumber(window) or 0))
  if windowed then
    call('LPUSH', recent, time)
    call('LTRIM', recent, 0, 31)
    call('PEXPIRE', recent, window)
  end
  return {0, time}
end

function ops.hold(address, ms, wary_ms)
  local key = 'pace:' .. address
  local time = pace_time(key, 0)
  local held_until = math.max(time + ms, tonumber(call('HGET', key, 'held_until')) or 0)
  call('HSET', key, 'held_until', held_until, 'wary_until', held_until + wary_ms)
  pace_lasts(key, held_until + wary_ms - time)
end
