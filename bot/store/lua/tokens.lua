-- Compare and set, for bot/store/tokens.py. A value is led by "=", and none is empty.
-- A call whose reply was lost comes again with the same nonce, and must not pass for a rival's.
function ops.swap_token(key, expected, value, seconds, nonce)
  local done = 'oauth_swap:' .. nonce
  if call('EXISTS', done) == 1 then return 1 end
  local found = call('GET', key)
  if (found and '=' .. found or '') ~= expected then return 0 end
  call('SET', done, 1, 'EX', 300)
  if value == '' then call('DEL', key) else call('SET', key, value:sub(2)) end
  if seconds ~= '0' then call('EXPIRE', key, seconds) end
  return 1
end
