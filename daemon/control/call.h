/* One call to the control API, as its handlers see it.
 *
 * A handler reads the arguments, writes the members of the reply, and returns zero or a negative
 * errno with `error` set. The errno picks the HTTP status. */
#pragma once

#include "base/json.h"
#include "base/json_writer.h"
#include "control/control.h"
#include "store/admin.h"

/* From a handler on the reactor, which then calls `resume` itself, later. */
#define CALL_PENDING 1

#define PAGE_SIZE_DEFAULT 1000
#define PAGE_SIZE_MAX 10000

struct survey;

/* An import's thread writes it, and the reactor reads it. */
struct import_progress {
    _Atomic size_t total_bytes; /* 0 while nothing is being imported */
    _Atomic size_t read_bytes;
    _Atomic size_t total_records; /* 0 until all have been read */
    struct store_progress stored;
};

struct call {
    const struct daemon_view *daemon;  /* off the reactor, only its store and kernel may be used */
    const struct policy *policy;       /* as it was when the call came */
    const struct policy *first_policy; /* has the fields in force of those that take a restart */
    cJSON *arguments;                  /* strings, from the path, the query and a JSON body */
    struct slice upload;               /* the body of an import */
    struct import_progress *progress;
    int64_t now_us; /* when the call came, on the store's clock */

    /* What one step leaves for the next. */
    struct account account;
    struct survey *survey;

    struct json_writer reply;
    struct json_writer warnings;
    struct error error;
    void (*resume)(struct call *call, int result);
};

typedef int call_handler(struct call *call);

/* Trimmed UTF-8 that is not empty, or NULL if the argument was not given. */
const char *call_argument(const struct call *call, const char *name);

/* From 1 to `max`. Leaves `*number` alone if the argument was not given. */
int call_number(struct call *call, const char *name, uint32_t max, uint32_t *number);

/* When the argument `for` runs out, or STORE_FOREVER without one. */
int call_deadline(struct call *call, int64_t *until_us);

/* From `cursor` and `page_size`. */
int call_page(struct call *call, struct store_page *page);

/* Tells the operator of something that did not stop the call. */
void call_warn(struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes `until` and `remaining_s`, which are null for STORE_FOREVER. */
void call_put_deadline(struct call *call, int64_t until_us);

/* Ends the error's text with the nearest of `names` to what was typed, or else with a few of them,
 * and returns `result`. */
int call_suggest(struct call *call, int result, const char *typed, const char *const *names,
                 size_t count);
