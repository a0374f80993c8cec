#include "control/monitor/totals.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/hash.h"

bool totals_init(struct totals *totals, unsigned workers)
{
    /* A mapping is aligned, and takes memory only for the rows in use. */
    void *counters = mmap(NULL, workers * sizeof *totals->counters, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (counters == MAP_FAILED)
        return false;
    totals->counters = counters;
    totals->workers = workers;
    totals->labels[ROW_UNROUTED] = SLICE("(no route)");
    totals->labels[ROW_OTHER_ROUTES] = SLICE("(other routes)");
    totals->row_count = ROW_FIRST_ROUTE;
    return true;
}

void totals_free(struct totals *totals)
{
    for (size_t row = ROW_FIRST_ROUTE; row < totals->row_count; row++)
        free((void *)totals->labels[row].data);
    if (totals->counters)
        munmap(totals->counters, totals->workers * sizeof *totals->counters);
}

/* The label's row, or 0; `place` is where it stands or would stand. The index is never full. */
static uint16_t probe(const struct totals *totals, struct slice label, size_t *place)
{
    for (uint64_t step = hash_bytes(label.data, label.length);; step++) {
        *place = step % COUNT_OF(totals->index);

        uint16_t row = atomic_load_explicit(&totals->index[*place], memory_order_acquire);
        if (row == 0 || slice_equal(totals->labels[row], label))
            return row;
    }
}

void totals_add_routes(struct totals *totals, const struct policy *policy)
{
    for (size_t i = 0; i < policy->route_count && totals->row_count < TOTALS_ROWS_MAX; i++) {
        struct slice label = policy->routes[i].label;
        size_t place;
        char *copy = probe(totals, label, &place) ? NULL : strdup(label.data);

        if (!copy)
            continue;
        totals->labels[totals->row_count] = slice_of(copy);
        atomic_store_explicit(&totals->index[place], (uint16_t)totals->row_count++,
                              memory_order_release);
    }
}

size_t totals_find_row(const struct totals *totals, struct slice label)
{
    size_t place;
    uint16_t row = probe(totals, label, &place);

    return row ? row : ROW_OTHER_ROUTES;
}

/* Checking the hint against the label makes it right for any policy, so none need be held. */
static size_t row_of_route(const struct totals *totals, struct totals_counter *counter,
                           const struct route *route)
{
    uint16_t *hint = &counter->row_hints[route->index % TOTALS_ROWS_MAX];

    if (!slice_equal(totals->labels[*hint], route->label))
        *hint = (uint16_t)totals_find_row(totals, route->label);
    return *hint;
}

/* With one writer, this needs no locked instruction. */
static void increment(_Atomic uint64_t *count)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

size_t totals_count(struct totals *totals, unsigned worker, const struct verdict *verdict)
{
    struct totals_counter *counter = &totals->counters[worker];
    size_t row = verdict->route ? row_of_route(totals, counter, verdict->route) : ROW_UNROUTED;
    enum request_outcome outcome = verdict->problem    ? REQUEST_REFUSED
                                   : verdict->shadowed ? REQUEST_SHADOWED
                                                       : REQUEST_PASSED;

    increment(&counter->by_row[row][outcome]);
    increment(&counter->by_reason[verdict_reason(verdict)][outcome]);
    return row;
}

static void add_counts(struct request_counts *sum, const _Atomic uint64_t *counts)
{
    for (size_t outcome = 0; outcome < REQUEST_OUTCOME_COUNT; outcome++)
        sum->of[outcome] += atomic_load_explicit(&counts[outcome], memory_order_relaxed);
}

struct request_counts totals_of_row(const struct totals *totals, size_t row)
{
    struct request_counts sum = {0};

    for (unsigned i = 0; i < totals->workers; i++)
        add_counts(&sum, totals->counters[i].by_row[row]);
    return sum;
}

struct request_counts totals_of_reason(const struct totals *totals, enum problem reason)
{
    struct request_counts sum = {0};

    for (unsigned i = 0; i < totals->workers; i++)
        add_counts(&sum, totals->counters[i].by_reason[reason]);
    return sum;
}

struct request_counts totals_of_all(const struct totals *totals)
{
    struct request_counts sum = {0};

    for (unsigned i = 0; i < totals->workers; i++)
        for (size_t reason = 0; reason < PROBLEM_COUNT; reason++)
            add_counts(&sum, totals->counters[i].by_reason[reason]);
    return sum;
}

const char *request_outcome_name(enum request_outcome outcome)
{
    static const char *const names[] = {"passed", "refused", "shadowed"};

    return names[outcome];
}
