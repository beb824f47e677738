-- A history's index. `index:CONV` holds how far it has got and where each question's latest turn is.
-- `index:CONV:N` holds the postings of one stretch by term, so that adding to them stays cheap.

-- Under this name, its bytes count as a history's and not as files.
local function index_share(conversation) return 'history:' .. conversation .. ':index' end

-- Does nothing if someone else has indexed these turns, or if anything was erased since they were read.
function ops.extend_index(conversation, erasures, from, batch)
  local head, added = 'index:' .. conversation, cjson.decode(batch)
  if (call('GET', 'erasures') or '0') ~= erasures or (call('HGET', head, 'upto') or '0') ~= from then return 0 end
  local stretch, replaced = head .. ':' .. added.stretch, added.replaced
  for term, postings in pairs(added.postings) do
    call('HSET', stretch, term, (call('HGET', stretch, term) or '') .. postings)
  end
  for _, question in ipairs(added.questions) do
    replaced[#replaced + 1] = call('HGET', head, '#' .. question[1]) or nil
    call('HSET', head, '#' .. question[1], question[2])
  end
  if #replaced > 0 then
    call('HSET', head, 'replaced', (call('HGET', head, 'replaced') or '') .. ' ' .. table.concat(replaced, ' '))
  end
  if added.first_day > 0 then call('HSETNX', head, 'first_day', added.first_day) end
  call('HINCRBY', head, 'turns', added.turns)
  call('HINCRBY', head, 'terms', added.terms)
  call('HSET', head, 'upto', added.upto, 'stretch', added.stretch)
  for user, bytes in pairs(added.bytes) do count(index_share(conversation), user, bytes) end
  return 1
end

-- For each term, its postings in all stretches.
function ops.postings(conversation, ...)
  local head, found = 'index:' .. conversation, {}
  for i = 1, select('#', ...) do found[i] = {} end
  for stretch = 0, tonumber(call('HGET', head, 'stretch')) or -1 do
    for i, postings in ipairs(call('HMGET', head .. ':' .. stretch, ...)) do table.insert(found[i], postings or '') end
  end
  for i, parts in ipairs(found) do found[i] = table.concat(parts) end
  return found
end

function ops.push_if_unindexed(conversation, entries, ...)
  local upto = tonumber(call('HGET', 'index:' .. conversation, 'upto')) or 0
  return call('LLEN', 'history:' .. conversation) - upto >= tonumber(entries) and ops.push(...)
end

-- What is left of the history is indexed again when it is next needed.
table.insert(on_entries_gone, function(conversation)
  local head = 'index:' .. conversation
  for stretch = 0, tonumber(call('HGET', head, 'stretch')) or -1 do call('UNLINK', head .. ':' .. stretch) end
  call('UNLINK', head)
  ops.discard(index_share(conversation))
end)
