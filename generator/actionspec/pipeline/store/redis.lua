-- The operations of redis.py that take several commands. ARGV[1] names one, and KEYS[1] is its key.
--
-- An entry is a plain string. One in a pool also has a row "pool owner size" in the hash CHARGES.
-- Each pool has its keys by expiry (all), the same for each owner if it evicts (of:<owner>), each
-- owner's size (held) and their sum (total). None of these expires, but each goes once it is empty.

local CHARGES = 'actionspec:charges'
local key = KEYS[1]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function part(pool, name)
  return 'actionspec:pool:' .. pool .. ':' .. name
end

local function info(section, field)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text:match('\n' .. field .. ':(%S+)') or ''
end

-- Asked at each durable write too, since Redis may have restarted with other settings.
local function may_forget()
  local advice = '; --trust-store is for a managed Redis that is durable in another way'
  if info('persistence', 'aof_enabled') ~= '1' then
    return redis.error_reply('ERR Redis may forget idempotency keys and tasks, so set `appendonly yes`' .. advice)
  end
  if info('memory', 'maxmemory_policy') ~= 'noeviction' then
    return redis.error_reply('ERR Redis may evict idempotency keys and tasks, so set `maxmemory-policy noeviction`' .. advice)
  end
end

-- A restart from a snapshot, or a failover to a replica that lagged, can bring a spent ticket back.
-- The first changes the run id, and a promotion the former replication id. A backup changes neither.
local function epoch()
  return 'epoch ' .. info('server', 'run_id') .. info('replication', 'master_replid2')
end

local function charge_of(name)
  local pool, owner, size = (redis.call('HGET', CHARGES, name) or ''):match('^(.+) (%S+) (%d+)$')
  return pool, owner, size
end

local function remove(name)
  local pool, owner, size = charge_of(name)
  redis.call('DEL', name)
  if not pool then return end
  redis.call('HDEL', CHARGES, name)
  redis.call('ZREM', part(pool, 'all'), name)
  redis.call('ZREM', part(pool, 'of:' .. owner), name)
  if tonumber(redis.call('ZINCRBY', part(pool, 'held'), -size, owner)) <= 0 then
    redis.call('ZREM', part(pool, 'held'), owner)
  end
  if redis.call('DECRBY', part(pool, 'total'), size) <= 0 then
    redis.call('DEL', part(pool, 'total'))
  end
end

local operations = {epoch = epoch}

function operations.check(persist)
  return persist == '1' and may_forget() or false
end

function operations.spend()
  local issued = redis.call('GET', key)
  remove(key)
  return issued == epoch()
end

function operations.entries(pool)
  local found = {}
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', part(pool, 'all'), now, '+inf')) do
    local value = redis.call('GET', name)
    if value then found[#found + 1] = {name, value} end
  end
  return found
end

function operations.hit(calls, window, member)
  redis.call('ZREMRANGEBYSCORE', key, 0, now - window)
  if redis.call('ZCARD', key) >= tonumber(calls) then
    return redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] + window - now
  end
  if member ~= '' then
    redis.call('ZADD', key, now, member)
    redis.call('PEXPIRE', key, window)
  end
end

-- `old` and `new` are "=value", or "" for an absent key; "*" is any. Gives 0 if there is no room.
function operations.set(persist, old, new, milliseconds, pool, owner, size, pool_size, per_owner, evicts)
  local problem = persist == '1' and may_forget()
  if problem then return problem end
  local held = old ~= '*' and redis.call('GET', key)
  if old ~= '*' and old ~= (held and '=' .. held or '') then return held end
  if new == '' then
    remove(key)
    return held
  end
  -- A full Redis refuses only a script's first write, so this comes before any removal.
  redis.call('SET', 'actionspec:sync', '', 'PX', 1000)
  local function free()
    return pool_size - (redis.call('GET', part(pool, 'total')) or 0)
  end
  if pool then
    for _, name in ipairs(redis.call('ZRANGEBYSCORE', part(pool, 'all'), 0, now - 1, 'LIMIT', 0, 1000)) do
      remove(name)
    end
  end
  if evicts == '0' then
    -- This is `is_fair` of shares.py. What the key holds now is about to be freed.
    local its_pool, its_owner, its_size = charge_of(key)
    local freed = its_pool == pool and its_size or 0
    local wanted = (redis.call('ZSCORE', part(pool, 'held'), owner) or 0) - (its_owner == owner and freed or 0) + size
    if wanted > math.min(tonumber(per_owner), free() + freed) then return 0 end
  end
  remove(key)
  redis.call('SET', key, new:sub(2), 'PX', milliseconds)
  if not pool then return held end
  redis.call('HSET', CHARGES, key, pool .. ' ' .. owner .. ' ' .. size)
  redis.call('ZADD', part(pool, 'all'), now + milliseconds, key)
  redis.call('ZINCRBY', part(pool, 'held'), size, owner)
  redis.call('INCRBY', part(pool, 'total'), size)
  if evicts == '1' then
    redis.call('ZADD', part(pool, 'of:' .. owner), now + milliseconds, key)
    while free() < 0 do
      local largest = redis.call('ZRANGE', part(pool, 'held'), -1, -1)[1]
      remove(redis.call('ZRANGE', part(pool, 'of:' .. largest), 0, 0)[1])
    end
  end
  return held
end

return operations[ARGV[1]](unpack(ARGV, 2))
