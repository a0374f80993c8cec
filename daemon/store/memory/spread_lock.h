/* A lock for what every request reads and little changes.
 *
 * Each reading thread has a mutex on a cache line of its own. A writer owns the lock, which keeps
 * other writers out and lets it read, and takes all the readers' mutexes only while it writes. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#define SPREAD_LOCK_READERS 32 /* further threads share */

struct spread_lock {
    struct {
        _Alignas(64) pthread_mutex_t mutex;
    } readers[SPREAD_LOCK_READERS];
    pthread_mutex_t owner;
    atomic_uint waiting;
};

/* Zeroed memory that is aligned for a struct with a lock in it, or NULL. */
void *spread_lock_allocate(size_t size);
void spread_lock_init(struct spread_lock *lock);

/* Returns the mutex to unlock afterwards. */
pthread_mutex_t *spread_lock_read(struct spread_lock *lock);

/* Keeps writers out, and holds up no reader. */
void spread_lock_own(struct spread_lock *lock);
void spread_lock_disown(struct spread_lock *lock);

/* Keeps everyone out. */
void spread_lock_write(struct spread_lock *lock);
void spread_lock_unwrite(struct spread_lock *lock);

/* A writer with much to do calls this at each step. Every so often it lets the others in. */
void spread_lock_pause(struct spread_lock *lock, size_t step);
