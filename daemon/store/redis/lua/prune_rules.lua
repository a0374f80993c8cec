#!lua
-- Forgets rules that no longer matter. Nodes end their own copies, so nothing is logged.
-- It may write, so it also shows whether Redis would take a decision.
--
-- KEYS  entries, ends, version, log
-- ARGV  the time in seconds, or "" for Redis's own
--
-- Returns Redis's time in microseconds.

local clock = redis.call("TIME")
local now_s = ARGV[1] ~= "" and ARGV[1] or clock[1]
local names = redis.call("ZRANGEBYSCORE", KEYS[2], "-inf", now_s, "LIMIT", "0", "2000")

if #names > 0 then
    redis.call("HDEL", KEYS[1], unpack(names))
    redis.call("ZREM", KEYS[2], unpack(names))
end
return clock[1] * 1e6 + clock[2]
