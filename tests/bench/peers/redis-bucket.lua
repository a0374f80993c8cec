-- The peer's token bucket, as lean as one can be: one read, and one write if it admits.
-- ARGV is the count and the period in microseconds. Returns the seconds to wait, or 0.
local size, period = tonumber(ARGV[1]), tonumber(ARGV[2])
local clock = redis.call("TIME")
local now, tokens = clock[1] * 1e6 + clock[2], size
local state = redis.call("GET", KEYS[1])

if state then
    local held, stamp = struct.unpack("dd", state)
    tokens = math.min(size, held + (now - stamp) * size / period)
end
if tokens < 1 then return math.ceil((1 - tokens) * period / size / 1e6) end
redis.call("SET", KEYS[1], struct.pack("dd", tokens - 1, now), "EX", "86400")
return 0
