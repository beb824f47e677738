-- The bytes that histories and files take. `shares:KEY` says whose a key's bytes are, so that deleting the key
-- takes off the totals just what was added for it.

local function tally(key, user, bytes)
  local kind, chat = key:match('^(%a+):(-?%d+)')
  for _, subject in ipairs({'user:' .. user, 'chat:' .. chat, 'bot:0'}) do
    for _, name in ipairs({subject .. ':all', kind ~= 'history' and subject .. ':files' or nil}) do
      if call('HINCRBY', 'space', name, bytes) <= 0 then call('HDEL', 'space', name) end
    end
  end
end

local function count(key, user, bytes, seconds)
  call('HINCRBY', 'shares:' .. key, user, bytes)
  tally(key, user, bytes)
  if seconds then call('ZADD', 'expiring', now + seconds * 1000, key) end
end

ops.recount = count

function ops.uncount(key, user)
  local bytes = call('HGET', 'shares:' .. key, user)
  if call('HDEL', 'shares:' .. key, user) == 1 and bytes ~= '0' then tally(key, user, '-' .. bytes) end
end

function ops.discard(key)
  call('DEL', key)
  call('ZREM', 'expiring', key)
  for _, user in ipairs(call('HKEYS', 'shares:' .. key)) do ops.uncount(key, user) end
end

function ops.discard_expired()
  for _, key in ipairs(call('ZRANGEBYSCORE', 'expiring', 0, now, 'LIMIT', 0, 1000)) do ops.discard(key) end
end

function ops.append(key, user, entry)
  call('RPUSH', key, entry)
  count(key, user, #entry)
end

function ops.keep(key, user, value, seconds)
  ops.discard(key)
  call('SET', key, value, 'EX', seconds)
  count(key, user, #value, seconds)
end

-- Takes (counter, cap) pairs. Counts bytes that are about to come, or returns a counter that they would overfill
-- and ends the batch.
function ops.book(key, user, bytes, seconds, ...)
  local caps = {...}
  ops.discard(key)
  for i = 1, #caps, 2 do
    if (call('HGET', 'space', caps[i]) or 0) + bytes > tonumber(caps[i + 1]) then return caps[i], 'end' end
  end
  count(key, user, bytes, seconds)
end
