-- Goes with the end of a delivery, which has just saved the last page as the run's card.
function ops.note_answer(conversation, run, question, address, asked, first, cap)
  local key, saved = 'answers:' .. conversation, call('HGET', 'runs:' .. conversation, run)
  local card = saved and cjson.decode(saved).card
  local last = type(card) == 'table' and card.id or first
  local stop = call('LLEN', 'history:' .. conversation)
  call('LPUSH', key, table.concat({address, asked, first == '0' and last or first, last, stop, question}, ' '))
  call('LTRIM', key, 0, cap - 1)
end
