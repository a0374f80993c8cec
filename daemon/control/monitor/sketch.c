#include "control/monitor/sketch.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"

enum { WAYS = 8 };

bool sketch_init(struct sketch *sketch, struct sketch_size size)
{
    *sketch = (struct sketch){
        .size = size,
        .entries = calloc(size.keys, sizeof *sketch->entries),
        .keys = calloc(size.keys, size.key_bytes),
    };
    return sketch->entries && sketch->keys;
}

void sketch_free(struct sketch *sketch)
{
    free(sketch->entries);
    free(sketch->keys);
}

static uint64_t total_of(struct tally tally)
{
    return tally.passed + tally.refused;
}

static char *key_room(struct sketch *sketch, const struct sketch_entry *entry)
{
    return sketch->keys + (size_t)(entry - sketch->entries) * sketch->size.key_bytes;
}

static void vacate(struct sketch *sketch, struct sketch_entry *entry)
{
    if (entry->weight == 0)
        return;
    memset(key_room(sketch, entry), 0, entry->key.length);
    *entry = (struct sketch_entry){0};
    sketch->count--;
}

/* The hash is keyed and 64 bits wide, so it stands for the key. */
static struct sketch_entry *find_or_displace(struct sketch *sketch, uint64_t hash, struct slice key)
{
    struct sketch_entry *set = &sketch->entries[(hash * WAYS) & (sketch->size.keys - 1)];
    struct sketch_entry *lightest = set;

    for (size_t i = 0; i < WAYS; i++) {
        if (set[i].hash == hash && set[i].weight)
            return &set[i];
        if (set[i].weight < lightest->weight)
            lightest = &set[i];
    }

    struct sketch_entry newcomer = {
        .hash = hash,
        .weight = lightest->weight,
        .key = {key_room(sketch, lightest), MIN(key.length, sketch->size.key_bytes)},
    };
    vacate(sketch, lightest);
    memcpy(key_room(sketch, lightest), key.data, newcomer.key.length);
    *lightest = newcomer;
    sketch->count++;
    return lightest;
}

static void add_hashed(struct sketch *sketch, uint64_t hash, struct slice key, struct tally tally)
{
    struct sketch_entry *entry = find_or_displace(sketch, hash, key);

    entry->weight += total_of(tally);
    entry->tally.passed += tally.passed;
    entry->tally.refused += tally.refused;
    entry->tally.last_us = MAX(entry->tally.last_us, tally.last_us);
}

void sketch_add(struct sketch *sketch, struct slice key, struct tally tally)
{
    add_hashed(sketch, hash_bytes(key.data, key.length), key, tally);
}

void sketch_merge(struct sketch *into, const struct sketch *from)
{
    for (size_t i = 0; i < from->size.keys && from->count; i++) {
        const struct sketch_entry *entry = &from->entries[i];

        if (entry->weight)
            add_hashed(into, entry->hash, entry->key, entry->tally);
    }
}

void sketch_expire(struct sketch *sketch, int64_t before_us)
{
    for (size_t i = 0; i < sketch->size.keys && sketch->count; i++)
        if (sketch->entries[i].tally.last_us < before_us)
            vacate(sketch, &sketch->entries[i]);
}

void sketch_clear(struct sketch *sketch)
{
    sketch_expire(sketch, INT64_MAX);
}

size_t sketch_rank(const struct sketch *sketch, const struct sketch_entry **ranked, size_t count,
                   size_t max)
{
    for (size_t i = 0; i < sketch->size.keys; i++) {
        const struct sketch_entry *entry = &sketch->entries[i];
        size_t place = count;

        if (entry->weight == 0)
            continue;
        for (; place > 0 && total_of(ranked[place - 1]->tally) < total_of(entry->tally); place--)
            if (place < max)
                ranked[place] = ranked[place - 1];
        if (place < max)
            ranked[place] = entry;
        count = MIN(count + 1, max);
    }
    return count;
}

bool sketch_feed_init(struct sketch_feed *feed, struct sketch_size size)
{
    *feed = (struct sketch_feed){.lock = PTHREAD_MUTEX_INITIALIZER};
    return sketch_init(&feed->filling, size) && sketch_init(&feed->draining, size);
}

void sketch_feed_free(struct sketch_feed *feed)
{
    sketch_free(&feed->filling);
    sketch_free(&feed->draining);
}

void sketch_feed_add(struct sketch_feed *feed, struct slice key, struct tally tally)
{
    pthread_mutex_lock(&feed->lock);
    sketch_add(&feed->filling, key, tally);
    pthread_mutex_unlock(&feed->lock);
}

void sketch_feed_drain(struct sketch_feed *feed, struct sketch *into)
{
    pthread_mutex_lock(&feed->lock);
    struct sketch filled = feed->filling;
    feed->filling = feed->draining;
    pthread_mutex_unlock(&feed->lock);

    feed->draining = filled;
    sketch_merge(into, &feed->draining);
    sketch_clear(&feed->draining);
}
