-- A queue is a list of jobs a lane, and a sorted set of lanes scored by when each is next due.
-- A claimed lane is due when its lease runs out, so a dead worker needs no cleaning up after.
-- A lease's last part starts only when a claim finds the rest used up. So an outage of Redis, during which
-- nobody could renew, takes no job from a live worker.
local GRACE = 3 / 8

local function lease_key(queue, lane) return queue .. ':lease:' .. lane end
local function lane_key(queue, lane) return queue .. ':lane:' .. lane end

-- Only chores can be timers, and `chores:untimed` has those that are not.
local function set_due(queue, lane, due, is_timer)
  call('ZADD', queue .. ':due', due, lane)
  if queue == 'chores' and not is_timer then call('SADD', 'chores:untimed', lane) end
end

local function schedule(queue, lane, due, is_timer)
  set_due(queue, lane, due, is_timer)
  if queue ~= ARGV[6] then ops.signal(queue) end -- unless the caller's own claim comes next
end

function ops.push(queue, lane, job, due, cap, once, once_seconds)
  if tonumber(cap) > 0 and call('LLEN', lane_key(queue, lane)) >= tonumber(cap) then return 0 end
  if once ~= '' and not call('SET', 'once:' .. once, 1, 'NX', 'EX', once_seconds) then return 0 end
  if call('RPUSH', lane_key(queue, lane), job) == 1 then
    schedule(queue, lane, math.max(now, tonumber(due)), tonumber(due) > now)
  end
  return 1
end

-- Telegram repeats only what it was not told we have, so the latest ids are enough.
function ops.push_update(queue, lane, job, update_id, remembered)
  local latest = tonumber(call('ZRANGE', 'seen', -1, -1, 'WITHSCORES')[2]) or 0 -- the clock may have gone back
  if call('ZADD', 'seen', 'NX', math.max(now, latest + 1), update_id) == 0 then return 0 end
  call('ZREMRANGEBYRANK', 'seen', 0, -1 - remembered)
  return ops.push(queue, lane, job, 0, 0, '')
end

local function first_due(queue)
  return call('ZRANGE', queue .. ':due', 0, 0, 'WITHSCORES')[2]
end

-- A lane that is no timer is due later than one lease only if the clock has been set back.
local function pull_forward(queue, lease_ms)
  local key, latest = queue .. ':due', now + lease_ms
  local lanes = queue == 'chores' and call('SMEMBERS', 'chores:untimed') or call('ZRANGEBYSCORE', key, latest, '+inf')
  for _, lane in ipairs(lanes) do
    if (tonumber(call('ZSCORE', key, lane)) or 0) > latest then
      call('ZADD', key, now, lane)
      call('HDEL', lease_key(queue, lane), 'overdue')
    end
  end
end

-- The ms until a claim may find something.
function ops.due_in(queue, lease_ms)
  if not first_due(queue) then return false end
  pull_forward(queue, lease_ms)
  return math.max(0, first_due(queue) - now)
end

-- An older backup may be restored under a running bot, which must read none of it until it is migrated.
local function is_migrated()
  local format = tonumber(call('GET', 'format')) or FORMAT
  return format == FORMAT and call('EXISTS', lane_key('migration', 'data')) == 0
end

function ops.claim(queue, token, lease_ms, limit)
  if queue ~= 'migration' and not is_migrated() then return {{}, false} end
  local claimed = {}
  pull_forward(queue, lease_ms)
  for _, lane in ipairs(call('ZRANGEBYSCORE', queue .. ':due', '-inf', now, 'LIMIT', 0, limit)) do
    local lease, job = lease_key(queue, lane), call('LINDEX', lane_key(queue, lane), 0)
    if not job then
      ops.drop(queue, lane) -- its jobs were evicted
    elseif call('HEXISTS', lease, 'token') == 1 and call('HSETNX', lease, 'overdue', 1) == 1 then
      call('ZADD', queue .. ':due', now + math.floor(lease_ms * GRACE), lane)
      if queue == 'poll' then ops.signal(queue) end -- its holder renews only when asked
    else
      local takeovers = call('HINCRBY', lease, 'takeovers', call('HEXISTS', lease, 'token'))
      call('HSET', lease, 'token', token, 'batch', 0)
      ops.renew(queue, lane, token, lease_ms)
      local contested = queue == 'turns' and takeovers + call('EXISTS', 'shown:' .. lane) or 0
      claimed[#claimed + 1] = {lane, job, call('HINCRBY', lease, 'failures', 0), takeovers, contested}
    end
  end
  local first = first_due(queue)
  return {claimed, first and math.max(0, first - now) or false}
end

-- Ends the batch, unless the claim with that token got that job.
function ops.if_claimed(queue, lane, token, job)
  local claimed = call('HGET', lease_key(queue, lane), 'token') == token and call('LINDEX', lane_key(queue, lane), 0)
  return 1, claimed ~= job
end

function ops.backlog(queue)
  if queue == 'poll' and call('HEXISTS', lease_key(queue, 'telegram'), 'token') == 1 then return {1, 0} end
  return {call('ZCARD', queue .. ':due'), math.max(0, now - (first_due(queue) or now))}
end

-- Keeps what a message should show, if this job or an earlier one that edited it was taken over.
function ops.keep_shown(lane, message, letter, seconds)
  local key, taken_over = 'shown:' .. lane, call('HGET', lease_key('turns', lane), 'takeovers') ~= '0'
  if not taken_over and call('HEXISTS', key, message) == 0 then return end
  call('HSET', key, message, letter)
  call('EXPIRE', key, seconds)
end

function ops.renew(queue, lane, token, lease_ms)
  if call('HGET', lease_key(queue, lane), 'token') ~= token then return 0 end
  set_due(queue, lane, now + math.floor(lease_ms * (1 - GRACE)))
  call('HDEL', lease_key(queue, lane), 'overdue')
  return 1
end

function ops.release(queue, lane, delay_ms, failed)
  call('HINCRBY', lease_key(queue, lane), 'failures', failed)
  call('HDEL', lease_key(queue, lane), 'token')
  schedule(queue, lane, now + delay_ms)
end

function ops.drop(queue, lane)
  call('DEL', lane_key(queue, lane))
  call('DEL', lease_key(queue, lane))
  call('ZREM', queue .. ':due', lane)
  if queue == 'chores' then call('SREM', 'chores:untimed', lane) end
end

function ops.finish(queue, lane)
  call('LPOP', lane_key(queue, lane))
  if call('EXISTS', lane_key(queue, lane)) == 0 then return ops.drop(queue, lane) end
  call('DEL', lease_key(queue, lane))
  schedule(queue, lane, now) -- behind all that is due already, so a busy lane starves nobody
end
