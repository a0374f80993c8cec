#include "kernel/tables.h"

#include <sys/mman.h>

/* A bucket is left alone for a while, lest it be erased under a packet that is charging it. */
#define FORGET_AFTER_NS (10 * FILTER_NS_PER_S)

static uint64_t client_hash(const struct program *program, const struct address *address)
{
    struct filter_address client =
        filter_client(program_rules(program), filter_address_from(address));

    return filter_hash(&program->control->key, client, 0);
}

static bool mark_is_live(uint64_t mark, int64_t now_ns)
{
    return mark && (uint32_t)mark >= served_mark(0, now_ns);
}

/* It writes once a second for each client, so workers seldom take a cache line from each other. */
void tables_note_served(struct program *program, const struct address *address)
{
    uint64_t hash = client_hash(program, address);
    uint64_t mark = served_mark(hash, program_now_ns(program) + SERVED_FOR_NS);
    uint32_t index = served_set_index(hash);
    struct served_set *set = &program->served[index];
    uint32_t oldest = UINT32_MAX;
    size_t chosen = 0;

    for (size_t way = 0; way < SERVED_WAYS; way++) {
        uint64_t seen = SHARED_LOAD(set->marks[way]);

        if (seen == mark)
            return;
        if (seen >> 32 == mark >> 32) {
            chosen = way;
            break;
        }
        if ((uint32_t)seen < oldest) {
            oldest = (uint32_t)seen;
            chosen = way;
        }
    }
    SHARED_STORE(set->marks[chosen], mark);
    __sync_fetch_and_or(&program->served_hints[index], served_hint(mark));
}

static uint8_t hints_for(const struct served_set *set)
{
    uint8_t hints = 0;

    for (size_t way = 0; way < SERVED_WAYS; way++) {
        uint64_t mark = SHARED_LOAD(set->marks[way]);

        if (mark)
            hints |= served_hint(mark);
    }
    return hints;
}

bool tables_inherit_served(struct program *program, int descriptor)
{
    size_t bytes = (SERVED_SETS + 1) * sizeof(struct served_set);
    struct served_set *sets = mmap(NULL, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    struct served_label label;

    if (sets == MAP_FAILED)
        return false;
    memcpy(&label, &sets[SERVED_SETS], sizeof label);
    if (label.format == SERVED_FORMAT) {
        program_set_key(program, &label.key);
        for (size_t i = 0; i < SERVED_SETS; i++) {
            for (size_t way = 0; way < SERVED_WAYS; way++)
                SHARED_STORE(program->served[i].marks[way], SHARED_LOAD(sets[i].marks[way]));
            SHARED_STORE(program->served_hints[i], hints_for(&program->served[i]));
        }
    }
    munmap(sets, bytes);
    return true;
}

bool tables_is_served(const struct program *program, const struct address *address)
{
    uint64_t hash = client_hash(program, address);
    struct served_set copy;

    for (size_t way = 0; way < SERVED_WAYS; way++)
        copy.marks[way] = SHARED_LOAD(program->served[served_set_index(hash)].marks[way]);
    return served_set_has(&copy, hash, program_now_ns(program));
}

static int64_t find_full_at_ns(const struct program *program, enum filter_limit_id limit,
                               const struct address *address)
{
    if (limit == FILTER_NEWCOMERS)
        return SHARED_LOAD(program->newcomers->full_at_ns);

    struct filter_address network = filter_address_network(filter_address_from(address));
    uint64_t owner = limit == FILTER_PREFIX_CONNECTIONS
                         ? filter_hash(&program->control->key, network, 0)
                         : client_hash(program, address);
    const struct bucket_set *set = &program->buckets[bucket_set_index(limit, owner)];

    for (size_t way = 0; way < BUCKET_WAYS; way++) {
        if (SHARED_LOAD(set->ways[way].owner) == owner)
            return SHARED_LOAD(set->ways[way].full_at_ns);
    }
    return 0;
}

int64_t tables_debt_ns(const struct program *program, enum filter_limit_id limit,
                       const struct address *address)
{
    int64_t debt_ns = find_full_at_ns(program, limit, address) - program_now_ns(program);

    return MAX(debt_ns, 0);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see through the built-in. */
static void convert_bucket(__s64 *full_at_ns, const struct filter_limit *from,
                           const struct filter_limit *to, int64_t now_ns)
{
    __s64 seen = SHARED_LOAD(*full_at_ns);
    __s64 converted;

    do {
        /* A debt that the old limit could not hold was run up under the new one. */
        if (seen <= now_ns || seen - now_ns > from->depth_ns + BUCKET_SKEW_NS)
            return;

        __int128 credit_ns = MAX(from->depth_ns - (seen - now_ns), 0);

        credit_ns = credit_ns * to->interval_ns / from->interval_ns;
        converted = now_ns + to->depth_ns - (__s64)MIN(credit_ns, to->depth_ns);
    } while (!__atomic_compare_exchange_n(full_at_ns, &seen, converted, false, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
}

void tables_convert_buckets(struct program *program, enum filter_limit_id limit,
                            const struct filter_limit *from, const struct filter_limit *to)
{
    int64_t now_ns = program_now_ns(program);

    if (limit == FILTER_NEWCOMERS) {
        convert_bucket(&program->newcomers->full_at_ns, from, to, now_ns);
        return;
    }
    struct bucket_set *sets = &program->buckets[bucket_set_index(limit, 0)];

    for (size_t i = 0; i < BUCKET_SETS; i++) {
        for (size_t way = 0; way < BUCKET_WAYS; way++)
            convert_bucket(&sets[i].ways[way].full_at_ns, from, to, now_ns);
    }
}

static void forget_buckets(struct bucket_set *sets, size_t count, int64_t now_ns)
{
    for (size_t i = 0; i < count * BUCKET_WAYS; i++) {
        struct bucket *bucket = &sets[i / BUCKET_WAYS].ways[i % BUCKET_WAYS];
        uint64_t owner = SHARED_LOAD(bucket->owner);

        if (owner && SHARED_LOAD(bucket->full_at_ns) < now_ns - FORGET_AFTER_NS)
            __sync_bool_compare_and_swap(&bucket->owner, owner, 0);
    }
}

static void forget_served(struct program *program, size_t index, int64_t now_ns)
{
    struct served_set *set = &program->served[index];
    uint8_t *hints = &program->served_hints[index];
    uint8_t before = SHARED_LOAD(*hints);

    if (!before)
        return;
    for (size_t way = 0; way < SERVED_WAYS; way++) {
        uint64_t mark = SHARED_LOAD(set->marks[way]);

        if (mark && !mark_is_live(mark, now_ns))
            __sync_bool_compare_and_swap(&set->marks[way], mark, 0);
    }
    uint8_t stale = before & (uint8_t)~hints_for(set);

    /* A worker may have made a mark meanwhile, under a hint that looked stale. */
    if (stale) {
        __sync_fetch_and_and(hints, (uint8_t)~stale);
        __sync_fetch_and_or(hints, hints_for(set));
    }
}

static void forget_sources(struct dropped_source *sources, size_t count, int64_t now_ns)
{
    for (size_t i = 0; i < count; i++) {
        if (sources[i].hash && now_ns - sources[i].last_ns >= SOURCE_FOR_NS)
            sources[i] = (struct dropped_source){0};
    }
}

void tables_forget(struct program *program, size_t slice)
{
    size_t bucket_sets = BUCKET_TABLES * BUCKET_SETS / TABLES_SLICES;
    size_t served_sets = SERVED_SETS / TABLES_SLICES;
    size_t sources = SOURCES / TABLES_SLICES;
    int64_t now_ns = program_now_ns(program);

    forget_buckets(program->buckets + slice * bucket_sets, bucket_sets, now_ns);
    for (size_t i = 0; i < served_sets; i++)
        forget_served(program, slice * served_sets + i, now_ns);
    forget_sources(program->sources + slice * sources, sources, now_ns);
}

uint64_t tables_count_buckets(const struct program *program)
{
    int64_t now_ns = program_now_ns(program);
    uint64_t count = 0;

    for (enum filter_limit_id limit = 0; limit < BUCKET_TABLES; limit++) {
        const struct bucket_set *sets = &program->buckets[bucket_set_index(limit, 0)];

        for (size_t i = 0; i < BUCKET_SETS / TABLES_SLICES * BUCKET_WAYS; i++)
            count += SHARED_LOAD(sets[i / BUCKET_WAYS].ways[i % BUCKET_WAYS].full_at_ns) > now_ns;
    }
    return count * TABLES_SLICES;
}

uint64_t tables_count_served(const struct program *program)
{
    int64_t now_ns = program_now_ns(program);
    uint64_t count = 0;

    for (size_t i = 0; i < SERVED_SETS / TABLES_SLICES * SERVED_WAYS; i++) {
        uint64_t mark = SHARED_LOAD(program->served[i / SERVED_WAYS].marks[i % SERVED_WAYS]);

        count += mark_is_live(mark, now_ns);
    }
    return count * TABLES_SLICES;
}
