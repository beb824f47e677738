-- A topic's choices are one JSON object, so that all of a chat's go with one key. An empty value drops one.
function ops.choose_in_topic(chat, topic, option, value)
  local key = 'topic_options:' .. chat
  local chosen = cjson.decode(call('HGET', key, topic) or '{}')
  chosen[option] = value ~= '' and value or nil
  if next(chosen) then return call('HSET', key, topic, cjson.encode(chosen)) end
  return call('HDEL', key, topic)
end
