-- What concerns all of a bot's keys.

-- The bytes that count toward the server's limit, and that limit. Nothing if it evicts, or does not tell.
function ops.memory()
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' or not info:find('maxmemory_policy:noeviction', 1, true) then return {0, 0} end
  local function field(name) return tonumber(info:match('\n' .. name .. ':(%d+)')) or 0 end
  return {field('used_memory') - field('mem_not_counted_for_evict'), field('maxmemory')}
end

-- Ends the batch unless the conversation has had no question since `cutoff` and has nothing waiting.
function ops.if_idle(conversation, cutoff)
  local active = tonumber(call('HGET', 'conversation:' .. conversation, 'active')) or 0
  local waiting = call('EXISTS', lane_key('turns', conversation))
  for _, run in ipairs(call('HVALS', 'runs:' .. conversation)) do
    if run:find('"kind":"waiting"', 1, true) then waiting = 1 end
  end
  return 0, active >= tonumber(cutoff) or waiting > 0
end

-- `listed` is empty, or the keys as JSON, for a server that lets no script scan.
local function data_keys(listed)
  local keys, seen = {}, {format = true, signals = true, replicated = true}
  local function add(key)
    if not seen[key] then keys[#keys + 1], seen[key] = call('EXISTS', key) == 1 and key or nil, true end
  end
  for _, key in ipairs(listed ~= '' and cjson.decode(listed) or {}) do add(key) end
  local cursor = listed ~= '' and '0'
  while cursor ~= '0' do
    local page = redis.call('SCAN', cursor or 0, 'MATCH', prefix .. '*', 'COUNT', 1000)
    for _, key in ipairs(page[2]) do add(key:sub(#prefix + 1)) end
    cursor = page[1]
  end
  return keys
end

function ops.can_scan()
  return not redis.pcall('SCAN', 0, 'MATCH', prefix, 'COUNT', 1).err
end

function ops.snapshot(listed)
  local readers = {
    string = {'MGET'}, list = {'LRANGE', 0, -1}, set = {'SMEMBERS'}, hash = {'HGETALL'},
    zset = {'ZRANGE', 0, -1, 'WITHSCORES'},
  }
  local found = {}
  for i, key in ipairs(data_keys(listed)) do
    local kind = call('TYPE', key).ok
    local words = call(readers[kind][1], key, unpack(readers[kind], 2))
    for at = 1, kind == 'zset' and #words or 0, 2 do words[at], words[at + 1] = words[at + 1], words[at] end
    found[i] = {key, kind, call('PTTL', key), words}
  end
  return found
end

function ops.make_room(replace, listed)
  local keys = data_keys(listed)
  if #keys > 0 and replace == '0' then return 0, 'end' end
  for _, key in ipairs(keys) do call('DEL', key) end
  return 1
end
