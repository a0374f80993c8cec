-- Decides a batch of requests, in order, at one instant. batch.c writes the arguments.
--
-- KEYS     the counters, each once
-- ARGV[1]  bytes: each counter's kind; then for each request its mode and number of checks, and
--          for each check the numbers of its counter, of itself, and of the check whose rule the
--          counter follows
-- ARGV[2]  the distinct checks, packed
-- ARGV[3]  the time in microseconds, or nothing for Redis's own
-- ARGV[4]  for a refund, the time of the charge
--
-- Returns the time and each counter as it was found. The caller works out the headers from those.

local ENFORCE, REFUND = 0, 3
local ABSENT, FOREIGN = "\0", "\255"
local CLOCK_SLACK, GRACE_S = 600 * US, 5

local call, keys = redis.call, KEYS
local key_count = #keys
local program = { string.byte(ARGV[1], 1, -1) }
local clock = call("TIME")
local clock_s = tonumber(clock[1])
local now = tonumber(ARGV[3]) or clock_s * US + clock[2]

local checks = {}
for at = 1, #ARGV[2], 28 do
    local need, cost, count, period, capacity, kind, shadow, count_refused, room_only =
        unpack_from("<dIIIIBBBB", ARGV[2], at)
    checks[#checks + 1] = {
        need = need, cost = cost, count = count, period = period, capacity = capacity,
        lowest = kind == 1 and 0 or -COUNT_MAX,
        refuses = shadow == 0,
        -- 0: never, 1: if the request passes, 2: always
        charges = room_only == 1 and 0 or 1 + count_refused,
    }
end

-- MGET shows a key of another type as missing, and SET would then destroy it.
local states = call("MGET", unpack(keys))
local kinds, counters, present, any_foreign = {}, { unpack(states) }, 0, false
for i = 1, key_count do
    local state, number = states[i], program[i]
    local kind = kinds[number]
    if not kind then
        kind = kind_builders[number]()
        kinds[number] = kind
    end
    if state then
        present = present + 1
        counters[i] = kind.load(state)
        if not counters[i] then states[i], any_foreign = FOREIGN, true end
    else
        states[i] = ABSENT
    end
end
if present < key_count and call("EXISTS", unpack(keys)) > present then
    for i = 1, key_count do
        if states[i] == ABSENT and call("EXISTS", keys[i]) == 1 then
            states[i], any_foreign = FOREIGN, true
        end
    end
end

local function touches_foreign(first, last)
    for at = first, last, 3 do
        if states[program[at]] == FOREIGN then return true end
    end
end

-- The request that last charged each counter, since checks that share one charge it once.
local charged_by = { unpack(states) }

local function decide(mode, first, last)
    local passes = true
    for at = first, last, 3 do
        local index, check, rule = program[at], checks[program[at + 1]], checks[program[at + 2]]
        local counter = counters[index]
        if not counter then
            counter = kinds[program[index]].start(rule, now)
            counters[index] = counter
        elseif counter.rule ~= rule then
            local span = now - counter.stamp
            if span < -CLOCK_SLACK then
                counter.changed = true
            elseif span < 0 then
                span = 0
            end
            counter.stamp, counter.rule = counter.stamp + span, rule
            kinds[program[index]].advance(counter, rule, span)
        end
        if counter.level < check.need and check.refuses then passes = false end
    end

    for at = first, last, 3 do
        local index, check = program[at], checks[program[at + 1]]
        local counter = counters[index]
        local level = counter.level
        if charged_by[index] ~= first
            and (mode ~= ENFORCE or level >= check.need and check.charges > (passes and 0 or 1))
        then
            if mode == REFUND then
                kinds[program[index]].refund(counter, check.cost, tonumber(ARGV[4]))
            else
                level = level - check.cost
                counter.level = level > check.lowest and level or check.lowest
            end
            charged_by[index] = first
            if check.cost > 0 then counter.changed = true end
        end
    end
end

local at, length = key_count + 1, #program
while at < length do
    local first, last = at + 2, at + 1 + 3 * program[at + 1]
    if not (any_foreign and touches_foreign(first, last)) then decide(program[at], first, last) end
    at = last + 1
end

-- Printing a number costs more than the arithmetic, so keys that end in one second share a text.
local deadlines = {}
for i = 1, key_count do
    local counter = counters[i]
    if counter and counter.changed then
        local state, expiry = kinds[program[i]].save(counter)
        local life_s = (expiry - now) / US
        life_s = life_s - life_s % 1
        local deadline = deadlines[life_s]
        if not deadline then
            deadline = string.format("%d000", clock_s + life_s + GRACE_S)
            deadlines[life_s] = deadline
        end
        call("SET", keys[i], state, "PXAT", deadline)
    end
end
return pack("<d", now) .. table.concat(states)
