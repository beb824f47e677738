-- Goes with the end of a delivery. Only the run that it has just saved knows the last page.
function ops.note_answer(conversation, name, cap)
  local key, run = 'answers:' .. conversation, cjson.decode(call('HGET', 'runs:' .. conversation, name))
  local messages = {run.ask.message_id, type(run.card) == 'table' and run.card.id or nil}
  for _, page in ipairs(run.pages) do messages[#messages + 1] = page.id end
  local stop = call('LLEN', 'history:' .. conversation)
  local address = string.format('%.0f', run.ask.place.address)
  call('LPUSH', key, table.concat({address, table.concat(messages, ','), stop, run.question}, ' '))
  call('LTRIM', key, 0, cap - 1)
end
