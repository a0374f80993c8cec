/* Rolling windows. A slot is dated by its last request, so a burst comes free exactly a window
 * later, and no request ever comes free early. */
#include "limit/algorithm.h"

static int64_t free_at_us(const struct rolling_window *window, uint32_t slot)
{
    return window->slots[slot].last_us + window->period_s * US_PER_S;
}

static uint32_t used(const struct rolling_window *window)
{
    uint32_t total = 0;

    for (uint32_t i = 0; i < window->length; i++)
        total += window->slots[i].count;
    return total;
}

static void drop_free_slots(struct rolling_window *window, int64_t now_us)
{
    uint32_t freed = 0;

    while (freed < window->length && free_at_us(window, freed) <= now_us)
        freed++;
    window->length -= freed;
    if (freed)
        memmove(window->slots, window->slots + freed, window->length * sizeof window->slots[0]);
}

/* Adds requests that are no older than any in the window. */
static void append(struct rolling_window *window, struct rolling_slot slot)
{
    int64_t width_us = window->period_s * US_PER_S / 60;

    if (window->length == ROLLING_SLOTS_MAX ||
        (window->length &&
         window->slots[window->length - 1].last_us / width_us == slot.last_us / width_us))
        slot.count += window->slots[--window->length].count;
    window->slots[window->length++] = slot;
}

static void start(struct counter *counter, const struct limit_rule *rule)
{
    counter->rolling.period_s = rule->rate.period_s;
    counter->rolling.length = 0;
}

static void pass_time(struct counter *counter, int64_t span_us)
{
    for (uint32_t i = 0; span_us < 0 && i < counter->rolling.length; i++)
        counter->rolling.slots[i].last_us += span_us;
    drop_free_slots(&counter->rolling, counter->stamp_us);
}

static bool apply(struct counter *counter, const struct limit_rule *rule)
{
    struct rolling_window *window = &counter->rolling;

    if (window->period_s == rule->rate.period_s)
        return false;
    window->period_s = rule->rate.period_s;
    drop_free_slots(window, counter->stamp_us);

    uint32_t length = window->length;
    window->length = 0;
    for (uint32_t i = 0; i < length; i++)
        append(window, window->slots[i]);
    return true;
}

static uint32_t remaining(const struct counter *counter, const struct limit_rule *rule)
{
    uint32_t total = used(&counter->rolling);

    return rule->size - MIN(total, rule->size);
}

static int64_t wait_us(const struct counter *counter, const struct limit_rule *rule,
                       uint32_t wanted)
{
    const struct rolling_window *window = &counter->rolling;
    uint32_t slot = window->length - 1;

    /* The newest slots that fit beside `wanted` may stay. The one before them must come free. */
    for (uint32_t room = rule->size - wanted; window->slots[slot].count <= room; slot--)
        room -= window->slots[slot].count;
    return free_at_us(window, slot) - counter->stamp_us;
}

static void charge(struct counter *counter, uint32_t cost)
{
    uint32_t room = RATE_COUNT_MAX - used(&counter->rolling);

    if (room)
        append(&counter->rolling, (struct rolling_slot){counter->stamp_us, MIN(cost, room)});
}

static int64_t expiry_us(const struct counter *counter)
{
    const struct rolling_window *window = &counter->rolling;

    return window->length ? free_at_us(window, window->length - 1) : counter->stamp_us;
}

const struct algorithm rolling_algorithm = {start,   pass_time, apply,    remaining,
                                            wait_us, charge,    expiry_us};
