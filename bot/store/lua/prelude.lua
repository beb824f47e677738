-- The files of this folder, and those of the features, are joined into one script, which runs a batch of commands atomically.
-- A command is an entry of `ops`, or any Redis command whose first argument is a key.
local prefix = KEYS[1]
local clock = redis.pcall('TIME')
if clock.err then -- some hosted servers refuse it in a script
  if ARGV[7] == '' then return redis.error_reply('NOCLOCK the caller must give the time') end
  clock = {ARGV[7] / 1000, 0}
end
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local ops = {}

local function call(command, key, ...)
  return redis.call(command, prefix .. key, ...)
end

function ops.signal(name)
  return call('XADD', 'signals', 'MAXLEN', '~', 2000, '*', 'name', name)
end
