-- The few reads and writes that depend on what is stored.

-- The open chapter's entries that no summary covers: the last `limit` at most, but always the whole last turn.
function ops.recent_history(conversation, limit)
  local history = 'history:' .. conversation
  local marks = call('HMGET', 'conversation:' .. conversation, 'from', 'turn', 'start', 'spans')
  local length, from = call('LLEN', history), tonumber(marks[1]) or 0
  local first = math.max(from, tonumber(marks[3]) or 0, math.min(length - limit, tonumber(marks[2]) or length))
  local entries, spans = call('LRANGE', history, first, -1), cjson.decode(marks[4] or '[]')
  for i = #spans, 1, -1 do
    local stop = spans[i][2]
    first = math.max(spans[i][1], from, stop - (limit - #entries))
    if first >= stop then break end
    local earlier = call('LRANGE', history, first, stop - 1)
    for _, entry in ipairs(entries) do earlier[#earlier + 1] = entry end
    entries = earlier
  end
  return {length - #entries, entries}
end

-- Up to `count` entries, or fewer if they are large, and the history's length.
function ops.history_piece(conversation, first, count, bytes)
  local history, entries, room = 'history:' .. conversation, {}, tonumber(bytes)
  local length = call('LLEN', history)
  local stop = math.min(first + count, length)
  for at = tonumber(first), stop - 1, 10 do
    for _, entry in ipairs(call('LRANGE', history, at, math.min(at + 10, stop) - 1)) do
      entries[#entries + 1], room = entry, room - #entry
    end
    if room <= 0 then break end
  end
  return {entries, length}
end

-- Empties a turn's entries, and moves the marks to where they will be once those are removed. Later turns first.
function ops.blank(conversation, first, stop)
  local record = 'conversation:' .. conversation
  for index = first, stop - 1 do call('LSET', 'history:' .. conversation, index, '') end
  for _, mark in ipairs({'from', 'turn', 'start'}) do
    local at = tonumber(call('HGET', record, mark)) or 0
    if at > tonumber(first) then
      call('HSET', record, mark, at - (math.min(at, stop) - first))
      if mark == 'from' then call('HDEL', record, 'summary', 'trust') end
    end
  end
end

-- The difference in bytes is that user's, if they have a share of the history.
function ops.rewrite_entry(history, index, entry, user)
  local share = tonumber(call('HGET', 'shares:' .. history, user))
  local change = #entry - #call('LINDEX', history, index)
  call('LSET', history, index, entry)
  if share then ops.recount(history, user, math.max(change, -share)) end
end

-- Takes that job out of its lane. If it is at work, its worker can write no more.
function ops.cancel_job(queue, lane, job)
  if call('LINDEX', lane_key(queue, lane), 0) == job then return ops.finish(queue, lane) end
  call('LREM', lane_key(queue, lane), 1, job)
end

-- A feature that derives something from a history adds a function here, which drops that.
local on_entries_gone = {}

function ops.entries_gone(conversation)
  for _, drop in ipairs(on_entries_gone) do drop(conversation) end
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
