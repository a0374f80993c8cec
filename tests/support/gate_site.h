/* A gate on the real embedded store, with a clock that the test sets. One at a time. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gate/gate.h"
#include "store/admin.h"

/* 13:21:00 UTC, the start of a minute. */
#define SITE_EPOCH_S 1763040060
#define SITE_CLIENT "203.0.113.1"

#define GATE_TEST(test) cmocka_unit_test_teardown(test, site_close)

struct site {
    const struct policy *policy;
    struct store *store;
    struct store_session *session;
    struct gate *gate;
    size_t observed;    /* verdicts */
    size_t round_trips; /* questions that a distant store had to answer */
    size_t look_ups;
    enum key_status look_up_status; /* if it is known, the account is "found" on the plan "pro" */
};

extern struct site site;

struct probe {
    const char *line; /* "METHOD target" */
    const char *from; /* SITE_CLIENT by default, or "unix" */
    const char *host; /* "short.example" by default */
    const char *key;  /* sent as a bearer token */
    const char *headers[6];
    bool secure, has_body, decide, dry_run;
    /* What becomes of it, if it passes: a status (200 by default) and a header, or a failure. */
    unsigned upstream_status;
    const char *upstream_header;
    enum problem failure;
};

/* In the texts, each header is a line, and the request's id reads "ID". */
struct answer {
    unsigned status; /* the refusal's, or the upstream's */
    enum problem problem, shadowed;
    bool closes;
    int64_t retry_after_s;
    char refuser[POLICY_NAME_MAX + 1];
    char client[ADDRESS_TEXT_MAX];
    char request_id[REQUEST_ID_LENGTH + 1];
    char headers[2048];
    char upstream_headers[2048];
    char body[1024];
};

/* `fields` are as configuration_of() takes them. */
void site_open(const char *fields);
void site_reload(const char *fields);
void site_open_example(const char *name);
int site_close(void **state);

/* In seconds after SITE_EPOCH_S. */
void site_set_time(double seconds);

void site_add_key(const char *key, const char *account, const char *plan);
void site_revoke_key(const char *key);
void site_put_access(enum access_list list, const char *prefix, int64_t for_s); /* 0: for good */
void site_override(enum override_scope scope, const char *target, const char *limit,
                   const char *rate, uint32_t burst);

/* From now on the store answers only in site_deliver(), as Redis would later. */
void site_make_store_distant(bool knows_keys);
void site_fail_store(enum decision_outcome outcome);
bool site_deliver(void);

/* One inquiry, step by step. Ending it frees its request. */
struct inquiry *site_begin(const struct probe *probe);
struct answer site_read(const struct inquiry *inquiry);
size_t site_times_decided(const struct inquiry *inquiry);
void site_end(struct inquiry *inquiry);

struct answer site_ask(const struct probe *probe);
size_t site_count_passes(size_t tries, const struct probe *probe);

#define ASK(...) site_ask(&(struct probe){.line = __VA_ARGS__})
#define BEGIN(...) site_begin(&(struct probe){.line = __VA_ARGS__})
#define PASSES(tries, ...) site_count_passes(tries, &(struct probe){.line = __VA_ARGS__})

/* From "Name: value". Points into `line`. */
struct header site_header(const char *line);

/* The value, until the next call, or "(none)". */
const char *site_value(const char *headers, const char *name);

#define assert_header(answer, name, value)                                                         \
    assert_string_equal(site_value((answer).headers, name), value)
#define assert_forwarded(answer, name, value)                                                      \
    assert_string_equal(site_value((answer).upstream_headers, name), value)
