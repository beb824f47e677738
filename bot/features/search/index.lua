-- A history's index. `index:CONV` holds how far it has got, where each day starts, and where each question's latest
-- turn is. `index:CONV:N` holds the postings of one stretch, so that adding to them stays cheap.
-- Its fields are buckets of terms, " term=postings term=postings", in which a term comes once for each batch.

-- Under this name, its bytes count as a history's and not as files.
local function index_share(conversation) return 'history:' .. conversation .. ':index' end

-- Does nothing if someone else has indexed these turns, or if anything was erased since they were read.
function ops.extend_index(conversation, erasures, from, batch)
  local head, added = 'index:' .. conversation, cjson.decode(batch)
  if (call('GET', 'erasures') or '0') ~= erasures or (call('HGET', head, 'upto') or '0') ~= from then return 0 end
  local stretch, replaced = head .. ':' .. added.stretch, {}
  for bucket, terms in pairs(added.postings) do
    call('HSET', stretch, bucket, (call('HGET', stretch, bucket) or '') .. terms)
  end
  local days = call('HGET', head, 'days') or ''
  for _, turn in ipairs(added.days) do
    if tonumber(days:sub(-6):match(':(%d+)$')) ~= turn[2] then days = days .. ' ' .. turn[1] .. ':' .. turn[2] end
  end
  for _, question in ipairs(added.questions) do
    replaced[#replaced + 1] = call('HGET', head, '#' .. question[1]) or nil
    call('HSET', head, '#' .. question[1], question[2])
  end
  if #replaced > 0 then
    call('HSET', head, 'replaced', (call('HGET', head, 'replaced') or '') .. ' ' .. table.concat(replaced, ' '))
  end
  call('HINCRBY', head, 'turns', added.turns)
  call('HINCRBY', head, 'terms', added.terms)
  call('HSET', head, 'upto', added.upto, 'stretch', added.stretch, 'days', days)
  for user, bytes in pairs(added.bytes) do count(index_share(conversation), user, bytes) end
  return 1
end

-- Takes (bucket, term) pairs. For each term, its postings in each stretch.
function ops.postings(conversation, ...)
  local head, wanted, found = 'index:' .. conversation, {...}, {}
  local last = tonumber(call('HGET', head, 'stretch')) or -1
  for i = 1, #wanted, 2 do
    local stretches, pattern = {}, ' ' .. wanted[i + 1]:gsub('%p', '%%%0') .. '=([^ ]+)'
    for stretch = 0, last do
      local parts = {}
      for postings in (call('HGET', head .. ':' .. stretch, wanted[i]) or ''):gmatch(pattern) do
        parts[#parts + 1] = postings
      end
      stretches[stretch + 1] = table.concat(parts)
    end
    found[#found + 1] = stretches
  end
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
