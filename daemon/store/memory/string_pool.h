/* One counted copy of each string that many records share, such as a plan's name. Any thread. */
#pragma once

#include <pthread.h>

#include "base/table.h"

struct string_pool {
    pthread_mutex_t lock;
    struct table strings;
};

void string_pool_init(struct string_pool *pool);
void string_pool_free(struct string_pool *pool);

/* The pool's copy, or NULL without memory. */
const char *string_pool_take(struct string_pool *pool, const char *text);

/* Accepts NULL. */
void string_pool_release(struct string_pool *pool, const char *text);
