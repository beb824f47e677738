function ops.push_if_exists(key, ...)
  return call('EXISTS', key) == 1 and ops.push(...)
end
