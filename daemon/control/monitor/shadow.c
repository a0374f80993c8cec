#include "control/monitor/shadow.h"

#include <stdlib.h>

#include "base/clock.h"
#include "control/monitor/fields.h"
#include "control/monitor/sketch.h"
#include "gate/problem.h"

#define STRANGER_MEMORY_US (86400 * US_PER_S)

enum list { LIMITS, CUSTOMERS, STRANGERS, LIST_COUNT };
enum caller_kind { CALLER_NONE, CALLER_ACCOUNT, CALLER_KEY, CALLER_ADDRESS };

/* A sketch's key: one line of the report. Only the used part of `text` is hashed and kept. */
struct line {
    uint16_t row;
    uint8_t reason;
    uint8_t kind;
    uint8_t limit_length;
    uint8_t plan_length;
    char text[2 * POLICY_NAME_MAX + ACCOUNT_NAME_SIZE]; /* the limit, the plan and the caller */
};

static const struct sketch_size FEED_SIZE = {1024, sizeof(struct line)};
static const struct sketch_size LIST_SIZE = {8192, sizeof(struct line)};

struct shadow_worker {
    alignas(64) struct sketch_feed feeds[LIST_COUNT];
};

struct shadow {
    const struct totals *totals;
    struct sketch lists[LIST_COUNT];
    int64_t since_us;
    struct request_counts before; /* the totals at that time */
    struct shadow_worker workers[];
};

struct shadow *shadow_create(const struct totals *totals, int64_t now_us)
{
    size_t size = sizeof(struct shadow) + totals->workers * sizeof(struct shadow_worker);
    struct shadow *shadow = aligned_alloc(alignof(struct shadow), size);
    bool complete = true;

    if (!shadow)
        return NULL;
    memset(shadow, 0, size);
    shadow->totals = totals;
    shadow->since_us = now_us;
    for (size_t list = 0; list < LIST_COUNT; list++) {
        complete &= sketch_init(&shadow->lists[list], LIST_SIZE);
        for (unsigned i = 0; i < totals->workers; i++)
            complete &= sketch_feed_init(&shadow->workers[i].feeds[list], FEED_SIZE);
    }
    if (complete)
        return shadow;
    shadow_destroy(shadow);
    return NULL;
}

void shadow_destroy(struct shadow *shadow)
{
    for (size_t list = 0; shadow && list < LIST_COUNT; list++) {
        sketch_free(&shadow->lists[list]);
        for (unsigned i = 0; i < shadow->totals->workers; i++)
            sketch_feed_free(&shadow->workers[i].feeds[list]);
    }
    free(shadow);
}

/* An account is what an operator can act on, so it is named whenever there is one. */
static enum caller_kind kind_of_caller(const struct verdict *verdict)
{
    if (verdict->account.length)
        return CALLER_ACCOUNT;
    if (verdict->key && verdict->shadowed == PROBLEM_OVER_LIMIT && verdict->refuser &&
        (verdict->refuser->per == PER_KEY || verdict->refuser->per == PER_ACCOUNT))
        return CALLER_KEY;
    return CALLER_ADDRESS;
}

/* Appends to the line that `key` views, and returns how many bytes that took. */
static uint8_t extend(struct line *line, struct slice *key, struct slice part, size_t max)
{
    size_t length = MIN(part.length, max);

    if (length)
        memcpy((char *)line + key->length, part.data, length);
    key->length += length;
    return (uint8_t)length;
}

void shadow_note(struct shadow *shadow, unsigned worker, const struct verdict *verdict, size_t row,
                 int64_t now_us)
{
    struct sketch_feed *feeds = shadow->workers[worker].feeds;
    struct tally once = {.refused = 1, .last_us = now_us};
    struct line line = {.row = (uint16_t)row, .reason = (uint8_t)verdict->shadowed};
    struct slice key = {(const char *)&line, offsetof(struct line, text)};

    if (verdict->refuser)
        line.limit_length = extend(&line, &key, verdict->refuser->name, POLICY_NAME_MAX);
    sketch_feed_add(&feeds[LIMITS], key, once);

    struct prefix client = prefix_of_client(&verdict->client, verdict->policy->ipv6_prefix);
    const struct slice callers[] = {
        [CALLER_ACCOUNT] = verdict->account,
        [CALLER_KEY] = {(const char *)verdict->key, sizeof *verdict->key},
        [CALLER_ADDRESS] = {(const char *)&client, sizeof client},
    };
    line.kind = (uint8_t)kind_of_caller(verdict);
    line.plan_length = extend(&line, &key, verdict->plan, POLICY_NAME_MAX);
    extend(&line, &key, callers[line.kind], ACCOUNT_NAME_SIZE);
    sketch_feed_add(&feeds[line.kind == CALLER_ACCOUNT ? CUSTOMERS : STRANGERS], key, once);
}

void shadow_advance(struct shadow *shadow, int64_t now_us)
{
    for (size_t list = 0; list < LIST_COUNT; list++)
        for (unsigned i = 0; i < shadow->totals->workers; i++)
            sketch_feed_drain(&shadow->workers[i].feeds[list], &shadow->lists[list]);
    sketch_expire(&shadow->lists[STRANGERS], now_us - STRANGER_MEMORY_US);
}

void shadow_reset(struct shadow *shadow, int64_t now_us)
{
    shadow->before = totals_of_all(shadow->totals);
    shadow->since_us = now_us;
    shadow_advance(shadow, now_us);
    for (size_t list = 0; list < LIST_COUNT; list++)
        sketch_clear(&shadow->lists[list]);
}

static void put_caller(struct json_writer *json, enum caller_kind kind, struct slice caller)
{
    static const char *const kinds[] = {
        [CALLER_ACCOUNT] = "account", [CALLER_KEY] = "key", [CALLER_ADDRESS] = "address"};

    json_put_string(json, "kind", kinds[kind]);
    if (kind == CALLER_ACCOUNT)
        json_put_slice(json, "caller", caller);
    else if (kind == CALLER_KEY)
        json_put_key_hash(json, "caller", (const struct key_hash *)caller.data);
    else
        json_put_client(json, "caller", (const struct prefix *)caller.data);
}

static void put_line(const struct shadow *shadow, const struct sketch_entry *entry,
                     struct json_writer *json)
{
    struct line line;
    struct slice text = slice_after(entry->key, offsetof(struct line, text));

    memcpy(&line, entry->key.data, offsetof(struct line, text));
    json_open_object(json, NULL);
    if (line.kind != CALLER_NONE) {
        put_caller(json, line.kind, slice_after(text, line.limit_length + line.plan_length));
        json_put_name(json, "plan",
                      (struct slice){text.data + line.limit_length, line.plan_length});
    }
    json_put_slice(json, "route", shadow->totals->labels[line.row]);
    json_put_string(json, "reason", problem_describe(line.reason)->name);
    json_put_name(json, "limit", (struct slice){text.data, line.limit_length});
    json_put_number(json, "count", entry->tally.refused);
    json_put_time(json, "last", entry->tally.last_us);
    json_close_object(json);
}

/* Returns the requests that the lines account for. */
static uint64_t put_lines(const struct shadow *shadow, const char *name,
                          const struct sketch_entry **ranked, size_t count,
                          struct json_writer *json)
{
    uint64_t listed = 0;

    json_open_array(json, name);
    for (size_t i = 0; i < count; i++) {
        put_line(shadow, ranked[i], json);
        listed += ranked[i]->tally.refused;
    }
    json_close_array(json);
    return listed;
}

void shadow_report(struct shadow *shadow, int64_t now_us, struct json_writer *json)
{
    const struct sketch_entry *ranked[SHADOW_LISTED_MAX * 2];
    uint64_t requests = 0;

    shadow_advance(shadow, now_us);

    struct request_counts counts = totals_of_all(shadow->totals);
    for (size_t outcome = 0; outcome < REQUEST_OUTCOME_COUNT; outcome++) {
        counts.of[outcome] -= shadow->before.of[outcome];
        requests += counts.of[outcome];
    }
    json_put_time(json, "since", shadow->since_us);
    json_put_number(json, "requests", requests);
    json_put_number(json, "would_refuse", counts.of[REQUEST_SHADOWED]);

    size_t count = sketch_rank(&shadow->lists[LIMITS], ranked, 0, SHADOW_LISTED_MAX);
    put_lines(shadow, "limits", ranked, count, json);

    /* Strangers get no more than half of the places, however heavy they are. */
    count = sketch_rank(&shadow->lists[STRANGERS], ranked, 0, SHADOW_LISTED_MAX);
    count = sketch_rank(&shadow->lists[CUSTOMERS], ranked, count, count + SHADOW_LISTED_MAX);

    uint64_t listed = put_lines(shadow, "callers", ranked, count, json);
    json_put_number(json, "unlisted", MAX(counts.of[REQUEST_SHADOWED], listed) - listed);
}
