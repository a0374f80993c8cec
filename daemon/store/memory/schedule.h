/* Which record is due next: a binary heap. All zeros is an empty one. It takes no lock.
 *
 * A record is known by a `place` inside it, which the schedule keeps and which is 0 when it is
 * not scheduled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct schedule {
    struct appointment *heap; /* from index 1 */
    size_t count;
    size_t capacity;
};

/* Makes room for `count` records in all. */
bool schedule_reserve(struct schedule *schedule, size_t count);

/* Adds or moves a record, for which there must be room. INT64_MAX takes it off. */
void schedule_set(struct schedule *schedule, uint32_t *place, int64_t due_us);
void schedule_cancel(struct schedule *schedule, uint32_t *place);

/* The earliest record, if it is due, or NULL. It stays scheduled. */
uint32_t *schedule_due(const struct schedule *schedule, int64_t now_us);

void schedule_free(struct schedule *schedule);
