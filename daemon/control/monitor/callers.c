#include "control/monitor/callers.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "control/monitor/fields.h"
#include "control/monitor/sketch.h"

enum { SAMPLES_A_STRIDE = 1024 };

enum caller_kind { ACCOUNTS, ADDRESSES, KIND_COUNT };

static const struct sketch_size SIZES[KIND_COUNT] = {
    [ACCOUNTS] = {512, ACCOUNT_NAME_SIZE},
    [ADDRESSES] = {512, sizeof(struct prefix)},
};

struct sampler {
    /* One request in this many is recorded. A power of two, put back to 1 every second. */
    alignas(64) _Atomic uint32_t stride;
    _Atomic uint32_t samples; /* at this stride */
    uint64_t random;
    struct sketch_feed feeds[KIND_COUNT];
};

struct callers {
    struct sketch seconds[KIND_COUNT][CALLERS_WINDOW_S];
    struct sketch sums[KIND_COUNT]; /* empty between reports */
    uint64_t elapsed_s;
    unsigned workers;
    struct sampler samplers[];
};

struct callers *callers_create(unsigned workers)
{
    size_t size = sizeof(struct callers) + workers * sizeof(struct sampler);
    struct callers *callers = aligned_alloc(alignof(struct callers), size);
    bool complete = true;

    if (!callers)
        return NULL;
    memset(callers, 0, size);
    callers->workers = workers;
    for (unsigned i = 0; i < workers; i++) {
        callers->samplers[i].stride = 1;
        random_fill(&callers->samplers[i].random, sizeof callers->samplers[i].random);
    }
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        complete &= sketch_init(&callers->sums[kind], SIZES[kind]);
        for (size_t i = 0; i < CALLERS_WINDOW_S; i++)
            complete &= sketch_init(&callers->seconds[kind][i], SIZES[kind]);
        for (unsigned i = 0; i < workers; i++)
            complete &= sketch_feed_init(&callers->samplers[i].feeds[kind], SIZES[kind]);
    }
    if (complete)
        return callers;
    callers_destroy(callers);
    return NULL;
}

void callers_destroy(struct callers *callers)
{
    for (size_t kind = 0; callers && kind < KIND_COUNT; kind++) {
        sketch_free(&callers->sums[kind]);
        for (size_t i = 0; i < CALLERS_WINDOW_S; i++)
            sketch_free(&callers->seconds[kind][i]);
        for (unsigned i = 0; i < callers->workers; i++)
            sketch_feed_free(&callers->samplers[i].feeds[kind]);
    }
    free(callers);
}

static void record_sample(struct sampler *sampler, uint32_t stride, const struct verdict *verdict)
{
    struct prefix client = prefix_of_client(&verdict->client, verdict->policy->ipv6_prefix);
    struct tally tally = {0};

    *(verdict->problem ? &tally.refused : &tally.passed) = stride;
    sketch_feed_add(&sampler->feeds[ADDRESSES], (struct slice){(char *)&client, sizeof client},
                    tally);
    if (verdict->account.length)
        sketch_feed_add(&sampler->feeds[ACCOUNTS], verdict->account, tally);

    /* A race with the reset can only change how many are sampled, not what each one weighs. */
    if (++sampler->samples % SAMPLES_A_STRIDE == 0)
        sampler->stride = MIN(stride * 4, UINT32_C(1) << 20);
}

void callers_note(struct callers *callers, unsigned worker, const struct verdict *verdict)
{
    struct sampler *sampler = &callers->samplers[worker];
    uint32_t stride = atomic_load_explicit(&sampler->stride, memory_order_relaxed);

    /* Knuth's 64-bit congruential generator, whose high bits are the good ones. */
    sampler->random = sampler->random * UINT64_C(6364136223846793005) + 1;
    if (((sampler->random >> 40) & (stride - 1)) == 0)
        record_sample(sampler, stride, verdict);
}

void callers_advance(struct callers *callers)
{
    size_t newest = callers->elapsed_s++ % CALLERS_WINDOW_S;

    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        sketch_clear(&callers->seconds[kind][newest]);
    for (unsigned i = 0; i < callers->workers; i++) {
        struct sampler *sampler = &callers->samplers[i];

        for (size_t kind = 0; kind < KIND_COUNT; kind++)
            sketch_feed_drain(&sampler->feeds[kind], &callers->seconds[kind][newest]);
        sampler->samples = 0;
        sampler->stride = 1;
    }
}

static void report_kind(struct callers *callers, enum caller_kind kind, struct json_writer *json)
{
    const struct sketch_entry *ranked[CALLERS_LISTED_MAX];
    struct sketch *sum = &callers->sums[kind];

    for (size_t i = 0; i < CALLERS_WINDOW_S; i++)
        sketch_merge(sum, &callers->seconds[kind][i]);

    size_t count = sketch_rank(sum, ranked, 0, COUNT_OF(ranked));
    json_open_array(json, kind == ACCOUNTS ? "accounts" : "addresses");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        if (kind == ACCOUNTS)
            json_put_slice(json, "account", ranked[i]->key);
        else
            json_put_client(json, "address", (const struct prefix *)ranked[i]->key.data);
        json_put_number(json, "passed", ranked[i]->tally.passed);
        json_put_number(json, "refused", ranked[i]->tally.refused);
        json_close_object(json);
    }
    json_close_array(json);
    sketch_clear(sum);
}

void callers_report(struct callers *callers, struct json_writer *json)
{
    json_put_number(json, "window_s", MAX(1, MIN(callers->elapsed_s, CALLERS_WINDOW_S)));
    report_kind(callers, ACCOUNTS, json);
    report_kind(callers, ADDRESSES, json);
}
