#include "store/redis/counter_state.h"

#include <endian.h>

#include "base/clock.h"
#include "base/macros.h"

#define EXACT_MAX 0x1p53

/* What is missing reads as all ones, which no check lets through. */
static void take(struct slice *bytes, void *value, size_t size)
{
    if (bytes->length < size) {
        memset(value, UINT8_MAX, size);
        bytes->length = 0;
        return;
    }
    memcpy(value, bytes->data, size);
    *bytes = slice_after(*bytes, size);
}

static uint8_t take_byte(struct slice *bytes)
{
    uint8_t byte;

    take(bytes, &byte, sizeof byte);
    return byte;
}

static uint32_t take_count(struct slice *bytes)
{
    uint32_t count;

    take(bytes, &count, sizeof count);
    return le32toh(count);
}

int64_t counter_state_read_time(struct slice *bytes)
{
    union {
        uint64_t bits;
        double number;
    } value;

    take(bytes, &value.bits, sizeof value.bits);
    value.bits = le64toh(value.bits);
    return value.number >= 0 && value.number < EXACT_MAX ? (int64_t)value.number : -1;
}

static bool read_bucket(struct slice *bytes, uint32_t tokens, uint32_t period_s,
                        struct bucket *bucket)
{
    bucket->tokens = tokens;
    bucket->rate.period_s = period_s;
    bucket->fraction = counter_state_read_time(bytes);
    bucket->rate.count = take_count(bytes);
    bucket->capacity = take_count(bytes);
    return bucket->fraction >= 0 && bucket->fraction < period_s * US_PER_S &&
           bucket->rate.count > 0 && tokens <= bucket->capacity;
}

static bool read_rolling(struct slice *bytes, uint32_t used, uint32_t period_s,
                         struct rolling_window *window)
{
    uint8_t length = take_byte(bytes);
    uint64_t total = 0;
    bool dated = true;

    window->period_s = period_s;
    window->length = MIN(length, ROLLING_SLOTS_MAX);
    for (uint32_t i = 0; i < window->length; i++) {
        window->slots[i].last_us = counter_state_read_time(bytes);
        window->slots[i].count = take_count(bytes);
        dated &= window->slots[i].last_us >= 0;
        total += window->slots[i].count;
    }
    return dated && total == used;
}

enum counter_state counter_state_read(struct slice *bytes, enum limit_kind kind,
                                      struct counter *counter)
{
    uint8_t marker = take_byte(bytes);

    if (marker != kind)
        return marker == 0 ? STATE_ABSENT : STATE_FOREIGN;
    counter->kind = kind;
    counter->changed = false;
    counter->stamp_us = counter_state_read_time(bytes);

    uint32_t amount = take_count(bytes), period_s = take_count(bytes);
    bool sound = period_s <= RATE_PERIOD_MAX_S || (kind == LIMIT_FIXED && period_s == RATE_MONTH);

    if (kind == LIMIT_BUCKET) {
        sound &= read_bucket(bytes, amount, period_s, &counter->bucket);
    } else if (kind == LIMIT_ROLLING) {
        sound &= read_rolling(bytes, amount, period_s, &counter->rolling);
    } else {
        counter->fixed = (struct fixed_window){counter_state_read_time(bytes), amount, period_s};
        sound &= counter->fixed.end_us > counter->stamp_us;
    }
    return sound && period_s > 0 && counter->stamp_us >= 0 ? STATE_PRESENT : STATE_FOREIGN;
}
