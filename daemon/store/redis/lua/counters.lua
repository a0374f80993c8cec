#!lua
-- The three algorithms of daemon/limit/, for decide.lua, which follows this file in one script.
--
-- A counter's `level` is a bucket's tokens, or minus what a window has used, so that one
-- comparison and one subtraction serve every kind. Each kind has:
--   load(state)              the counter, or nil if the state is not one of ours
--   start(rule, now)         the counter of a subject that has used nothing
--   advance(counter, rule, span)  its stamp has just moved by `span`; then applies the rule
--   refund(counter, cost, at)     gives back what was charged at that time
--   save(counter)            the state, and the time at which it ceases to matter
-- counter_state.c reads the same states.

local pack, unpack_from, floor, sub = struct.pack, struct.unpack, math.floor, string.sub
local US, EXACT, COUNT_MAX, PERIOD_MAX, MONTH = 1e6, 2 ^ 52, 4e9, 366 * 86400, 2 ^ 32 - 1

-- The quotient and remainder of (a * b + c) / divisor, for a divisor below 2^45. Numbers are
-- exact only to 2^53, so a long product is taken six bits at a time.
local function scale(a, b, c, divisor)
    local sum = a * b + c
    if sum < EXACT then
        local rest = sum % divisor
        return (sum - rest) / divisor, rest
    end
    local low, quotient, rest = a % divisor, 0, 0
    for shift = 30, 0, -6 do
        sum = rest * 64 + low * (floor(b / 2 ^ shift) % 64)
        rest = sum % divisor
        quotient = quotient * 64 + (sum - rest) / divisor
    end
    sum = rest + c
    rest = sum % divisor
    return (a - low) / divisor * b + quotient + (sum - rest) / divisor, rest
end

local function bucket_kind()
    local FORMAT, LONGEST_WAIT = "<BdIIdII", 100 * PERIOD_MAX * US

    local function load(state)
        if #state ~= 33 then return end
        local kind, stamp, tokens, period, fraction, count, capacity = unpack_from(FORMAT, state)
        if kind == 1 and stamp >= 0 and stamp < 2 * EXACT and period <= PERIOD_MAX and count > 0
            and fraction >= 0 and fraction < period * US and tokens <= capacity then
            return { level = tokens, stamp = stamp, fraction = fraction, count = count,
                     period = period, capacity = capacity, rule = false, changed = false }
        end
    end

    local function start(rule, now)
        return { level = rule.capacity, stamp = now, fraction = 0, count = rule.count,
                 period = rule.period, capacity = rule.capacity, rule = rule, changed = false }
    end

    local function advance(bucket, rule, span)
        local level, fraction, period = bucket.level, bucket.fraction, bucket.period
        local capacity = rule.capacity
        if span > 0 then
            local gained
            gained, fraction = scale(span, bucket.count, fraction, period * US)
            level = level + gained
        end
        if level >= bucket.capacity or level >= capacity then
            level, fraction = capacity, 0
        elseif bucket.capacity ~= capacity or bucket.count ~= rule.count
            or period ~= rule.period then
            fraction = scale(fraction, rule.period, 0, period)
            bucket.changed = true
        end
        bucket.level, bucket.fraction = level, fraction
        bucket.count, bucket.period, bucket.capacity = rule.count, rule.period, capacity
    end

    local function refund(bucket, cost)
        bucket.level = bucket.level + cost
        if bucket.level >= bucket.capacity then
            bucket.level, bucket.fraction = bucket.capacity, 0
        end
    end

    local function save(bucket)
        local stamp, level, period, count = bucket.stamp, bucket.level, bucket.period, bucket.count
        local fraction, capacity = bucket.fraction, bucket.capacity
        local wait = ((capacity - level) * period * US - fraction) / count
        return pack(FORMAT, 1, stamp, level, period, fraction, count, capacity),
            stamp + (wait < LONGEST_WAIT and wait or LONGEST_WAIT)
    end

    return { load = load, start = start, advance = advance, refund = refund, save = save }
end

local function fixed_kind()
    local FORMAT, DAY = "<BdIId", 86400 * US

    -- Counts years from March, so that a leap day comes last.
    local function month_end(now)
        local today = floor(now / DAY)
        local of_era = (today + 719468) % 146097
        local year = floor((of_era - floor(of_era / 1460) + floor(of_era / 36524)
            - floor(of_era / 146096)) / 365)
        local of_year = of_era - (365 * year + floor(year / 4) - floor(year / 100))
        local month = floor((5 * of_year + 2) / 153)
        local next_first = floor((153 * (month + 1) + 2) / 5)
        if month == 11 then
            local leaps = (year + 1) % 4 == 0 and ((year + 1) % 100 ~= 0 or year == 399)
            next_first = leaps and 366 or 365
        end
        return (today + next_first - of_year) * DAY
    end

    local function window_end(now, period)
        if period == MONTH then return month_end(now) end
        return now - now % (period * US) + period * US
    end

    local function load(state)
        if #state ~= 25 then return end
        local kind, stamp, used, period, ends = unpack_from(FORMAT, state)
        if kind == 2 and stamp >= 0 and ends > stamp and ends < 2 * EXACT and used <= COUNT_MAX
            and period > 0 and (period <= PERIOD_MAX or period == MONTH) then
            return { level = -used, stamp = stamp, period = period, ends = ends, rule = false,
                     changed = false }
        end
    end

    local function start(rule, now)
        return { level = 0, stamp = now, period = rule.period, ends = window_end(now, rule.period),
                 rule = rule, changed = false }
    end

    local function advance(window, rule, span)
        local ended, differs = window.stamp >= window.ends, window.period ~= rule.period
        if ended then window.level = 0 end
        if ended or differs or span < 0 then
            window.period, window.ends = rule.period, window_end(window.stamp, rule.period)
        end
        if differs and window.level < 0 then window.changed = true end
    end

    local function refund(window, cost, at)
        if window_end(at, window.period) == window.ends then
            window.level = math.min(window.level + cost, 0)
        end
    end

    local function save(window)
        return pack(FORMAT, 2, window.stamp, -window.level, window.period, window.ends),
            window.level < 0 and window.ends or window.stamp
    end

    return { load = load, start = start, advance = advance, refund = refund, save = save }
end

-- The slots stay packed, since a decision touches only those at either end. What has been charged
-- and is not in a slot yet is the gap between `level` and `slotted`.
local function rolling_kind()
    local FORMAT, HEAD, SLOT, SLOT_BYTES, SLOTS_MAX = "<BdIIB", 18, "<dI", 12, 62

    local function append(slots, period, last, count)
        local length, width = #slots, floor(period * US / 60)
        if length > 0 then
            local previous, held = unpack_from(SLOT, slots, length - SLOT_BYTES + 1)
            if length == SLOTS_MAX * SLOT_BYTES or previous - previous % width == last - last % width
            then
                slots, count = sub(slots, 1, length - SLOT_BYTES), count + held
            end
        end
        return slots .. pack(SLOT, last, count)
    end

    local function slot_charges(window)
        local charged = window.slotted - window.level
        if charged > 0 then
            window.slots = append(window.slots, window.period, window.stamp, charged)
            window.slotted = window.level
        end
    end

    local function drop_free_slots(window)
        local slots, level, at = window.slots, window.level, 1
        local horizon = window.stamp - window.period * US
        while at < #slots do
            local last, count = unpack_from(SLOT, slots, at)
            if last > horizon then break end
            level, at = level + count, at + SLOT_BYTES
        end
        if at > 1 then window.slots, window.level, window.slotted = sub(slots, at), level, level end
    end

    -- Packs the slots anew through `change`, which returns a slot's new time and count.
    local function rewrite(window, change, merges)
        local old, slots, level = window.slots, "", 0
        for at = 1, #old, SLOT_BYTES do
            local last, count = change(unpack_from(SLOT, old, at))
            if count > 0 then
                slots = merges and append(slots, window.period, last, count)
                    or slots .. pack(SLOT, last, count)
            end
            level = level - count
        end
        window.slots, window.level, window.slotted = slots, level, level
    end

    local function load(state)
        if #state < HEAD then return end
        local kind, stamp, used, period, length = unpack_from(FORMAT, state)
        if kind == 3 and stamp >= 0 and stamp < 2 * EXACT and used <= COUNT_MAX and period > 0
            and period <= PERIOD_MAX and length <= SLOTS_MAX
            and #state == HEAD + length * SLOT_BYTES then
            return { level = -used, slotted = -used, stamp = stamp, period = period,
                     slots = sub(state, HEAD + 1), rule = false, changed = false }
        end
    end

    local function start(rule, now)
        return { level = 0, slotted = 0, stamp = now, period = rule.period, slots = "",
                 rule = rule, changed = false }
    end

    local function advance(window, rule, span)
        slot_charges(window)
        if span < 0 then rewrite(window, function(last, count) return last + span, count end) end
        drop_free_slots(window)
        if window.period ~= rule.period then
            window.period = rule.period
            drop_free_slots(window)
            rewrite(window, function(last, count) return last, count end, true)
            if window.level < 0 then window.changed = true end
        end
    end

    local function refund(window, cost, at)
        rewrite(window, function(last, count)
            local taken = 0
            if last >= at then taken, cost = math.min(cost, count), 0 end
            return last, count - taken
        end)
    end

    local function save(window)
        slot_charges(window)
        local slots, stamp, period = window.slots, window.stamp, window.period
        local last = #slots > 0 and unpack_from(SLOT, slots, #slots - SLOT_BYTES + 1)
        return pack(FORMAT, 3, stamp, -window.level, period, #slots / SLOT_BYTES) .. slots,
            last and last <= stamp and last + period * US or stamp
    end

    return { load = load, start = start, advance = advance, refund = refund, save = save }
end

-- Redis runs the whole text for each call, so a kind is built only when a call needs it.
local kind_builders = { bucket_kind, fixed_kind, rolling_kind }
