-- What concerns all of a bot's keys.

function ops.scan(cursor, pattern)
  return redis.call('SCAN', cursor, 'MATCH', prefix .. pattern, 'COUNT', 1000)
end

-- Ends the batch unless the conversation has had no question since `cutoff` and has nothing waiting.
function ops.if_idle(conversation, cutoff)
  local active = tonumber(call('HGET', 'conversation:' .. conversation, 'active')) or 0
  local waiting = call('EXISTS', lane_key('turns', conversation))
    + call('EXISTS', lane_key('chores', 'approval:' .. conversation))
  for _, run in ipairs(call('HVALS', 'runs:' .. conversation)) do
    if run:find('"kind":"waiting"', 1, true) then waiting = 1 end
  end
  return 0, active >= tonumber(cutoff) or waiting > 0
end

-- Some process polls for as long as any runs, and only this release's can have raised the format.
function ops.upgrade(format, quiet_ms)
  if call('GET', 'format') == format then return 1 end
  if (tonumber(call('ZSCORE', 'poll:due', 'telegram')) or 0) > now - quiet_ms then return 0 end
  call('SET', 'format', format)
  return 1
end

local function data_keys()
  local keys, own = {}, {format = true, signals = true, replicated = true}
  for _, key in ipairs(redis.call('KEYS', prefix .. '*')) do
    if not own[key:sub(#prefix + 1)] then keys[#keys + 1] = key:sub(#prefix + 1) end
  end
  return keys
end

function ops.snapshot()
  local readers = {
    string = {'MGET'}, list = {'LRANGE', 0, -1}, set = {'SMEMBERS'}, hash = {'HGETALL'},
    zset = {'ZRANGE', 0, -1, 'WITHSCORES'},
  }
  local found = {}
  for i, key in ipairs(data_keys()) do
    local kind = call('TYPE', key).ok
    local words = call(readers[kind][1], key, unpack(readers[kind], 2))
    for at = 1, kind == 'zset' and #words or 0, 2 do words[at], words[at + 1] = words[at + 1], words[at] end
    found[i] = {key, kind, call('PTTL', key), words}
  end
  return found
end

function ops.make_room(replace)
  local keys = data_keys()
  if #keys > 0 and replace == '0' then return 0, 'end' end
  for _, key in ipairs(keys) do call('DEL', key) end
  return 1
end
