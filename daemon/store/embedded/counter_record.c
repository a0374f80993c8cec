#include "store/embedded/counter_record.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are little-endian");

#define RECORD_BYTES_MAX (64 + ROLLING_SLOTS_MAX * 12)

/* One description of a record serves both ways. */
struct codec {
    char *to; /* NULL when reading */
    struct slice from;
    bool cut_short;
};

static inline void code_bytes(struct codec *codec, void *field, size_t size)
{
    if (codec->to) {
        codec->to = mempcpy(codec->to, field, size);
    } else if (codec->from.length >= size) {
        memcpy(field, codec->from.data, size);
        codec->from = slice_after(codec->from, size);
    } else {
        memset(field, 0, size);
        codec->cut_short = true;
    }
}

#define CODE(codec, field) code_bytes((codec), &(field), sizeof(field))

/* Says whether the values are ones that a counter can have. */
static inline bool code_record(struct codec *codec, struct counter_label *label,
                               struct counter *counter)
{
    uint8_t tags[] = {(uint8_t)counter->kind, (uint8_t)label->pool};

    CODE(codec, label->id);
    CODE(codec, tags);
    CODE(codec, counter->stamp_us);
    counter->kind = tags[0];
    label->pool = tags[1];
    switch (counter->kind) {
    case LIMIT_BUCKET:
        CODE(codec, counter->bucket.fraction);
        CODE(codec, counter->bucket.tokens);
        CODE(codec, counter->bucket.capacity);
        CODE(codec, counter->bucket.rate.count);
        CODE(codec, counter->bucket.rate.period_s);
        return counter->bucket.rate.count && counter->bucket.rate.period_s;
    case LIMIT_FIXED:
        CODE(codec, counter->fixed.end_us);
        CODE(codec, counter->fixed.used);
        CODE(codec, counter->fixed.period_s);
        return counter->fixed.period_s != 0;
    case LIMIT_ROLLING:
        CODE(codec, counter->rolling.period_s);
        CODE(codec, counter->rolling.length);
        for (uint32_t i = 0; i < MIN(counter->rolling.length, ROLLING_SLOTS_MAX); i++) {
            CODE(codec, counter->rolling.slots[i].last_us);
            CODE(codec, counter->rolling.slots[i].count);
        }
        return counter->rolling.period_s && counter->rolling.length <= ROLLING_SLOTS_MAX;
    }
    return false;
}

struct harvest {
    enum counter_keeping keeping;
    struct buffer *records;
};

static void export_counter(struct shard *shard, uint32_t number, void *context)
{
    const struct harvest *harvest = context;
    struct counter_label label = cell_label(cell_at(shard, number));
    struct counter counter;

    if (label.keeping != harvest->keeping)
        return;

    struct codec codec = {.to = buffer_reserve(harvest->records, RECORD_BYTES_MAX)};
    if (!codec.to)
        return;
    shard_load(shard, number, &counter);
    code_record(&codec, &label, &counter);
    harvest->records->length = (size_t)(codec.to - harvest->records->data);
    block_of(shard, number)->unsaved[cell_word(number)] &= ~cell_bit(number);
}

bool counter_records_export(struct shard *shard, enum counter_keeping keeping, bool all,
                            struct buffer *records)
{
    return shard_walk(shard, !all, export_counter, &(struct harvest){keeping, records}) &&
           !records->failed;
}

static int import_record(struct shard *shard, enum counter_keeping keeping, struct codec *codec,
                         struct counter *counter)
{
    struct counter_label label = {.keeping = keeping};

    if (!code_record(codec, &label, counter) || codec->cut_short || label.pool > POOL_OVERFLOW ||
        shard != &shard->table->shards[shard_number(label.id)])
        return -EBADMSG;

    /* No bound, since a smaller `max_counters` must forgive no one. */
    return shard_put(shard, &label, counter, UINT32_MAX) ? 0 : -ENOMEM;
}

int counter_records_import(struct shard *shard, enum counter_keeping keeping, struct slice records)
{
    struct codec codec = {.from = records};
    struct counter counter = {0};
    int result = 0;

    if (!shard_lock(shard))
        return -ENOMEM;
    while (result == 0 && codec.from.length)
        result = import_record(shard, keeping, &codec, &counter);
    shard_unlock(shard);
    return result;
}
