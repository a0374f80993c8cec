#!lua
-- The lock that operators' changes take, and the chunks of an import. journal.h says how they work.
--
-- KEYS  holder, staged, committed
-- ARGV  the action, the caller's token, its lease in milliseconds, and the action's argument
--
-- Returns nothing if the lock is another's.

local STAGED_LIFE_S = 600
local holder, staged, committed = unpack(KEYS)
local action, token, lease_ms, argument = unpack(ARGV)

local clock = redis.call("TIME")
local now_ms = clock[1] * 1000 + math.floor(clock[2] / 1000)
local held_by, until_ms = unpack(redis.call("HMGET", holder, "token", "until"))

-- A holder that is late keeps the lock for as long as no one else has taken it.
if held_by ~= token then
    if action ~= "lock" or (tonumber(until_ms) or 0) > now_ms then return false end
    redis.call("UNLINK", staged)
end
redis.call("HSET", holder, "token", token, "until", string.format("%d", now_ms + lease_ms))

if action == "stage" then
    redis.call("RPUSH", staged, argument)
    redis.call("EXPIRE", staged, STAGED_LIFE_S)
elseif action == "commit" then
    if redis.call("LLEN", staged) ~= tonumber(argument) then return false end
    redis.call("RENAME", staged, committed)
    redis.call("PERSIST", committed)
elseif action == "advance" then
    redis.call("LTRIM", committed, 1, -1)
elseif action == "unlock" then
    redis.call("UNLINK", holder, staged)
    return ""
end
return redis.call("LINDEX", committed, 0) or ""
