#include "store/memory/spread_lock.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS_BETWEEN_PAUSES = 128, YIELDS_MAX = 100 };

void *spread_lock_allocate(size_t size)
{
    void *memory = aligned_alloc(_Alignof(struct spread_lock), size);

    return memory ? memset(memory, 0, size) : NULL;
}

void spread_lock_init(struct spread_lock *lock)
{
    for (size_t i = 0; i < SPREAD_LOCK_READERS; i++)
        pthread_mutex_init(&lock->readers[i].mutex, NULL);
    pthread_mutex_init(&lock->owner, NULL);
    atomic_init(&lock->waiting, 0);
}

static void acquire(struct spread_lock *lock, pthread_mutex_t *mutex)
{
    if (pthread_mutex_trylock(mutex) == 0)
        return;
    lock->waiting++;
    pthread_mutex_lock(mutex);
    lock->waiting--;
}

pthread_mutex_t *spread_lock_read(struct spread_lock *lock)
{
    static atomic_uint threads_seen;
    static _Thread_local unsigned thread_number;

    if (!thread_number)
        thread_number = ++threads_seen;

    pthread_mutex_t *mutex = &lock->readers[thread_number % SPREAD_LOCK_READERS].mutex;
    acquire(lock, mutex);
    return mutex;
}

void spread_lock_own(struct spread_lock *lock)
{
    acquire(lock, &lock->owner);
}

void spread_lock_disown(struct spread_lock *lock)
{
    pthread_mutex_unlock(&lock->owner);
}

void spread_lock_write(struct spread_lock *lock)
{
    spread_lock_own(lock);
    for (size_t i = 0; i < SPREAD_LOCK_READERS; i++)
        pthread_mutex_lock(&lock->readers[i].mutex);
}

void spread_lock_unwrite(struct spread_lock *lock)
{
    for (size_t i = 0; i < SPREAD_LOCK_READERS; i++)
        pthread_mutex_unlock(&lock->readers[i].mutex);
    spread_lock_disown(lock);
}

void spread_lock_pause(struct spread_lock *lock, size_t step)
{
    if ((step + 1) % STEPS_BETWEEN_PAUSES)
        return;
    spread_lock_unwrite(lock);

    /* Mutexes are not fair: the writer would have them back before a sleeper had woken. */
    for (int i = 0; i < YIELDS_MAX && lock->waiting; i++)
        sched_yield();
    spread_lock_write(lock);
}
