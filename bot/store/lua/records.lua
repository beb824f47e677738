-- The few reads and writes that depend on what is stored.

-- The entries that no summary covers: the last `limit` at most, but always the whole last turn.
function ops.recent_history(conversation, limit)
  local history = 'history:' .. conversation
  local marks = call('HMGET', 'conversation:' .. conversation, 'from', 'turn')
  local length = call('LLEN', history)
  local first = math.max(tonumber(marks[1]) or 0, math.min(length - limit, tonumber(marks[2]) or length), 0)
  return {first, call('LRANGE', history, first, -1)}
end

-- Empties a turn's entries, and moves the marks to where they will be once those are removed. Later turns first.
function ops.blank(conversation, first, stop)
  local record = 'conversation:' .. conversation
  for index = first, stop - 1 do call('LSET', 'history:' .. conversation, index, '') end
  for _, mark in ipairs({'from', 'turn'}) do
    local at = tonumber(call('HGET', record, mark)) or 0
    if at > tonumber(first) then
      call('HSET', record, mark, at - (math.min(at, stop) - first))
      if mark == 'from' then call('HDEL', record, 'summary', 'trust') end
    end
  end
end

function ops.hset_capped(key, field, value, cap)
  if call('HEXISTS', key, field) == 0 and call('HLEN', key) >= tonumber(cap) then return 0 end
  call('HSET', key, field, value)
  return 1
end

function ops.claim_admin(code, user)
  if call('GET', 'admin_code') ~= code or call('EXISTS', 'admins') == 1 then return 0 end
  call('DEL', 'admin_code')
  return call('SADD', 'admins', user)
end

-- Takes (counter, amount, cap) triples; a negative cap is none. Adds all the amounts and returns the new
-- totals, unless a counter is at its cap already: then it adds nothing, returns that counter's name, and
-- ends the batch.
function ops.reserve(key, seconds, ...)
  local args, totals = {...}, {}
  for i = 1, #args, 3 do
    local cap = tonumber(args[i + 2])
    if cap >= 0 and (tonumber(call('HGET', key, args[i])) or 0) >= cap then return args[i], 'end' end
  end
  for i = 1, #args, 3 do totals[#totals + 1] = call('HINCRBY', key, args[i], args[i + 1]) end
  call('EXPIRE', key, seconds)
  return totals
end

function ops.take_notice(key)
  local sent = call('GET', key)
  if sent == '' then call('DEL', key) end
  return sent
end
