-- ARGV is a fence (queue, lane, token, lease_ms, batch number; the queue is empty if there is none),
-- a queue that needs no signal, the time if the script cannot read it, whether to write though the server is full,
-- and the commands, each led by its length. The reply is nil if the lease is lost.
if ARGV[8] == '1' then call('DEL', 'nothing') end -- a full server refuses only a script's first write, if that adds
local queue, lane, token, lease_ms, batch = unpack(ARGV, 1, 5)
local lease = queue ~= '' and lease_key(queue, lane)
if lease then
  if ops.renew(queue, lane, token, lease_ms) == 0 then return false end
  local last = call('HMGET', lease, 'batch', 'results')
  -- The reply to this batch was lost, and the client asks again.
  if last[1] == batch then return cjson.decode(last[2]) end
  -- After a gap, the server has lost writes that the worker counts on. An earlier batch is a late copy.
  if batch - last[1] > 1 then call('HSET', lease, 'token', '') end
  if batch - last[1] ~= 1 then return false end
end

local results, at = {}, 9
while at <= #ARGV do
  local last, op = at + ARGV[at], ops[ARGV[at + 1]]
  if op then
    local result, ends_batch = op(unpack(ARGV, at + 2, last))
    results[#results + 1] = result or false
    if ends_batch then break end
  else
    results[#results + 1] = call(unpack(ARGV, at + 1, last))
  end
  at = last + 1
end

if lease and call('HGET', lease, 'token') == token then
  call('HSET', lease, 'batch', batch, 'results', cjson.encode(results))
end
return results
