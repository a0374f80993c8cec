#include "store/memory/schedule.h"

#include <assert.h>
#include <stdlib.h>

#include "base/macros.h"

struct appointment {
    int64_t due_us;
    uint32_t *place;
};

bool schedule_reserve(struct schedule *schedule, size_t count)
{
    if (count <= schedule->capacity)
        return true;

    size_t capacity = MAX(count, 2 * schedule->capacity);
    struct appointment *heap = reallocarray(schedule->heap, capacity + 1, sizeof *heap);
    if (!heap)
        return false;
    schedule->heap = heap;
    schedule->capacity = capacity;
    return true;
}

static void put(struct schedule *schedule, size_t index, struct appointment appointment)
{
    schedule->heap[index] = appointment;
    *appointment.place = (uint32_t)index;
}

/* Fills the hole at `index`, moving it up or down until the appointment fits. */
static void settle(struct schedule *schedule, size_t index, struct appointment appointment)
{
    const struct appointment *heap = schedule->heap;

    for (; index > 1 && heap[index / 2].due_us > appointment.due_us; index /= 2)
        put(schedule, index, heap[index / 2]);
    for (size_t child; (child = 2 * index) <= schedule->count; index = child) {
        if (child < schedule->count && heap[child + 1].due_us < heap[child].due_us)
            child++;
        if (heap[child].due_us >= appointment.due_us)
            break;
        put(schedule, index, heap[child]);
    }
    put(schedule, index, appointment);
}

void schedule_cancel(struct schedule *schedule, uint32_t *place)
{
    size_t index = *place;

    if (!index)
        return;
    *place = 0;

    struct appointment last = schedule->heap[schedule->count--];
    if (index <= schedule->count)
        settle(schedule, index, last);
}

void schedule_set(struct schedule *schedule, uint32_t *place, int64_t due_us)
{
    schedule_cancel(schedule, place);
    if (due_us == INT64_MAX)
        return;
    assert(schedule->count < schedule->capacity);
    settle(schedule, ++schedule->count, (struct appointment){due_us, place});
}

uint32_t *schedule_due(const struct schedule *schedule, int64_t now_us)
{
    return schedule->count && schedule->heap[1].due_us <= now_us ? schedule->heap[1].place : NULL;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->heap);
    *schedule = (struct schedule){0};
}
