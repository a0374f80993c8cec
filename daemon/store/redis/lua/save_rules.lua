#!lua
-- Sets or removes bans, allows and overrides, and tells every node.
--
-- KEYS  entries, ends, version, log
-- ARGV  the channel; then for each rule its name, its value ("" removes it), and the second at
--       which it may be forgotten ("" for never)

local LOG_MAX, LOG_LIFE_S = 20000, 600
local entries, ends, version, log = unpack(KEYS)

-- An error undoes nothing, so a key of the wrong type must show before the first write.
redis.call("HLEN", entries)
redis.call("ZCARD", ends)
redis.call("LLEN", log)

-- Starting from the time, a version never repeats one from before a flush.
redis.call("SET", version, redis.call("TIME")[1] .. "000000", "NX")
redis.call("INCRBY", version, (#ARGV - 1) / 3)

-- An automatic ban may arrive late, and must not shorten an operator's.
local function yields(name, value)
    local ending, strikes = string.match(value, "^%d+ (%d+) (%d+) ")
    if string.sub(name, 1, 4) ~= "ban " or not strikes or strikes == "0" then return false end
    local held = string.match(redis.call("HGET", entries, name) or "", "^%d+ (%d+) 0 ")
    return held and tonumber(held) > tonumber(ending)
end

local names = {}
for at = 2, #ARGV, 3 do
    local name, value, forget_s = ARGV[at], ARGV[at + 1], ARGV[at + 2]
    if not yields(name, value) then
        if value == "" then
            redis.call("HDEL", entries, name)
        else
            redis.call("HSET", entries, name, value)
        end
        if forget_s == "" then
            redis.call("ZREM", ends, name)
        else
            redis.call("ZADD", ends, forget_s, name)
        end
    end
    names[#names + 1] = name
end
redis.call("RPUSH", log, unpack(names))
redis.call("LTRIM", log, -LOG_MAX, -1)
redis.call("EXPIRE", log, LOG_LIFE_S, "NX")
redis.call("PUBLISH", ARGV[1], "")
return 1
