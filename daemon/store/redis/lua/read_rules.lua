#!lua flags=no-writes
-- Lists the rules that changed after a version, with the values that they have now.
--
-- KEYS  entries, ends, version, log
-- ARGV  the version that the caller has
--
-- Returns the newest version, then names and values: none if the log does not reach back so far.

local PAGE = 1000
local entries, _, version, log = unpack(KEYS)
local newest = tonumber(redis.call("GET", version)) or 0
local behind = newest - ARGV[1]

if behind <= 0 or behind > redis.call("LLEN", log) then return { newest } end
local names = redis.call("LRANGE", log, -behind, math.min(PAGE - 1 - behind, -1))
return { newest, names, redis.call("HMGET", entries, unpack(names)) }
