#include "store/redis/spread.h"

#include <stdlib.h>

enum stage { STAGE_WAITING, STAGE_IN_PART, STAGE_CHARGED, STAGE_DONE };

struct spread {
    struct batcher *batcher;
    struct charge *whole;
    bool refused;
    enum stage stages[LIMIT_CHECKS_MAX];

    struct charge part;
    struct counter_name names[LIMIT_CHECKS_MAX];
    struct limit_check checks[LIMIT_CHECKS_MAX];
    struct counter counters[]; /* one for each of the whole's checks, then as many for the part */
};

static void add_to_part(struct spread *spread, size_t index)
{
    struct limit_check *check = &spread->checks[spread->part.count];

    spread->names[spread->part.count++] = spread->whole->names[index];
    *check = spread->whole->checks[index];
    check->room_only |= spread->refused && !check->count_refused;
}

/* What everyone shares goes last, so a client that is over its own limit never holds any of it.
 * What is only looked at goes first, since it needs no refund. */
static size_t pick_next(const struct spread *spread)
{
    const struct charge *whole = spread->whole;
    size_t best = whole->count;
    int best_rank = INT_MAX;

    for (size_t i = 0; i < whole->count; i++) {
        int rank =
            whole->checks[i].room_only ? 0 : 1 + (whole->names[i].subject.kind == SUBJECT_ALL);

        if (spread->stages[i] == STAGE_WAITING && rank < best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

static bool send_part(struct spread *spread)
{
    if (!charge_name_keys(&spread->part, spread->batcher->redis))
        return false;
    batcher_add(spread->batcher, &spread->part);
    return true;
}

/* No counter is older than the first part, so deciding again at its time changes no verdict. */
static void finish(struct spread *spread)
{
    struct charge *whole = spread->whole;
    struct counter *counters[LIMIT_CHECKS_MAX];

    for (size_t i = 0; i < whole->count; i++) {
        size_t first = 0;

        while (whole->key[first].hash != whole->key[i].hash)
            first++;
        counters[i] = &spread->counters[first];
    }
    if (whole->fate == CALL_ANSWERED)
        whole->passed =
            decision_make(whole->mode, whole->checks, counters, whole->count, whole->now_us);
    buffer_free(&spread->part.keys);
    free(spread);
    whole->done(whole);
}

static void refund_next(struct charge *part)
{
    struct spread *spread = CONTAINER_OF(part, struct spread, part);

    for (size_t i = 0; i < spread->whole->count; i++) {
        /* After a failure the request is decided anew, so nothing may stay charged. */
        bool stays = spread->whole->fate == CALL_ANSWERED &&
                     (!spread->refused || spread->whole->checks[i].count_refused);

        if (spread->stages[i] != STAGE_CHARGED || stays)
            continue;
        spread->stages[i] = STAGE_DONE;
        part->count = 0;
        part->refunds_us = spread->counters[i].stamp_us;
        part->done = refund_next;
        add_to_part(spread, i);
        if (send_part(spread))
            return;
    }
    finish(spread);
}

static bool send_slot_of(struct spread *spread, size_t index)
{
    const struct charge *whole = spread->whole;

    spread->part.count = 0;
    for (size_t i = 0; i < whole->count; i++) {
        if (whole->key[i].slot == whole->key[index].slot) {
            spread->stages[i] = STAGE_IN_PART;
            add_to_part(spread, i);
        }
    }
    return send_part(spread);
}

static void on_part(struct charge *part)
{
    struct spread *spread = CONTAINER_OF(part, struct spread, part);
    struct charge *whole = spread->whole;

    whole->fate = part->fate;
    if (part->fate != CALL_ANSWERED) {
        refund_next(part);
        return;
    }
    whole->now_us = MIN(whole->now_us, part->now_us);
    spread->refused |= !part->passed;
    for (size_t i = 0, at = 0; i < whole->count; i++) {
        if (spread->stages[i] != STAGE_IN_PART)
            continue;
        spread->counters[i] = part->found[at];
        spread->stages[i] = charge_took(part, at++) ? STAGE_CHARGED : STAGE_DONE;
    }

    size_t next = pick_next(spread);

    if (next < whole->count && send_slot_of(spread, next))
        return;
    if (next < whole->count)
        whole->fate = CALL_NOT_RUN;
    refund_next(part);
}

bool spread_send(struct batcher *batcher, struct charge *whole)
{
    size_t alike = 1;

    while (alike < whole->count && whole->key[alike].slot == whole->key[0].slot)
        alike++;
    if (alike == whole->count) {
        batcher_add(batcher, whole);
        return true;
    }
    struct spread *spread = malloc(sizeof *spread + 2 * whole->count * sizeof(struct counter));

    if (!spread)
        return false;
    *spread = (struct spread){.batcher = batcher, .whole = whole};
    spread->part = (struct charge){.mode = whole->mode,
                                   .names = spread->names,
                                   .checks = spread->checks,
                                   .found = spread->counters + whole->count,
                                   .done = on_part};
    whole->now_us = INT64_MAX;
    if (send_slot_of(spread, pick_next(spread)))
        return true;
    free(spread);
    return false;
}
