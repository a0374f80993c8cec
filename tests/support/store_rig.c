#include "support/store_rig.h"

#include <ftw.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static _Atomic int64_t clock_now_us;

int64_t rig_now_us(void)
{
    return clock_now_us;
}

void rig_set_time(double seconds_since_epoch)
{
    clock_now_us = RIG_EPOCH_US + llround(seconds_since_epoch * 1e6);
}

static struct access_entry *find_heard(struct store_rig *rig, const struct access_entry *wanted)
{
    for (struct access_entry *entry = rig->heard; entry < rig->heard + rig->heard_count; entry++)
        if (entry->list == wanted->list &&
            memcmp(&entry->prefix, &wanted->prefix, sizeof entry->prefix) == 0)
            return entry;
    return NULL;
}

/* Like a kernel that runs out of room, it takes some of a change before it rejects it. */
static int hear_access(void *context, const struct access_entry *entries, size_t count,
                       struct error *error)
{
    struct store_rig *rig = context;

    pthread_mutex_lock(&rig->lock);
    for (size_t i = 0; i < count; i++) {
        struct access_entry *former = find_heard(rig, &entries[i]);

        if (former)
            *former = rig->heard[--rig->heard_count];
        if (entries[i].until_us && rig->heard_count < RIG_HEARD_MAX)
            rig->heard[rig->heard_count++] = entries[i];
    }
    pthread_mutex_unlock(&rig->lock);
    if (atomic_exchange(&rig->rejects_access, false))
        return error_set(error, ENOSPC, "the observer has no room");
    return 0;
}

static void hear_overrides(void *context)
{
    ((struct store_rig *)context)->override_changes++;
}

struct store_rig *rig_create(void)
{
    struct store_rig *rig = malloc(sizeof *rig);

    assert_non_null(rig);
    *rig = (struct store_rig){.options = {.state_dir = rig->folder,
                                          .max_counters = 4000000,
                                          .observer = {rig, hear_access, hear_overrides},
                                          .inherited_counters = -1,
                                          .clock_us = rig_now_us},
                              .folder = "/tmp/sluice-store-XXXXXX",
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    assert_non_null(mkdtemp(rig->folder));
    rig_set_time(0);
    return rig;
}

static int remove_path(const char *path, const struct stat *status UNUSED, int type UNUSED,
                       struct FTW *place UNUSED)
{
    return remove(path);
}

void rig_destroy(struct store_rig *rig)
{
    rig_close(rig);
    nftw(rig->folder, remove_path, 4, FTW_DEPTH | FTW_PHYS);
    free(rig);
}

int rig_try_open(struct store_rig *rig)
{
    rig->heard_count = 0;

    int result = store_open(&rig->options, &rig->store, &rig->error);
    rig->options.inherited_counters = -1;
    if (result == 0)
        result = store_start(rig->store, &rig->error);
    if (result == 0)
        result = reactor_create(&rig->reactor, &rig->error);
    if (result == 0)
        result = store_session_open(rig->store, rig->reactor, &rig->session, &rig->error);
    if (result < 0)
        rig_close(rig);
    return result;
}

void rig_open(struct store_rig *rig)
{
    if (rig_try_open(rig) < 0)
        fail_msg("%s", rig->error.text);
}

void rig_close(struct store_rig *rig)
{
    store_session_close(rig->session);
    reactor_destroy(rig->reactor);
    store_close(rig->store);
    rig->session = NULL;
    rig->reactor = NULL;
    rig->store = NULL;
}

void rig_restart(struct store_rig *rig)
{
    rig_close(rig);
    rig_open(rig);
}

struct limit_rule rule_of(enum limit_kind kind, const char *rate, uint32_t burst)
{
    struct limit_rule rule = {.kind = kind};
    struct error error;

    assert_int_equal(rate_parse(slice_of(rate), &rule.rate, &error), 0);
    rule.size = burst ? burst : rule.rate.count;
    return rule;
}

struct counter_name name_for_account(const char *limit, const char *account)
{
    return (struct counter_name){slice_of(limit),
                                 {SUBJECT_ACCOUNT, slice_of(account), slice_of(account)}};
}

struct counter_name name_for_address(const char *limit, const struct address *address)
{
    return (struct counter_name){
        slice_of(limit), {.kind = SUBJECT_ADDRESS, .id = {(const char *)address, sizeof *address}}};
}

struct address address_of(const char *text)
{
    struct address address;

    assert_true(address_parse(slice_of(text), &address));
    return address;
}

struct address address_numbered(uint32_t number)
{
    return (struct address){
        {[10] = 0xff, 0xff, 10, (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number}};
}

struct access_entry access_of(enum access_list list, const char *prefix, int64_t until_us)
{
    struct access_entry entry = {
        .list = list, .since_us = rig_now_us(), .until_us = until_us, .reason = "a test"};
    struct error error;

    assert_int_equal(prefix_parse(slice_of(prefix), &entry.prefix, &error), 0);
    return entry;
}

/* An answer may be handled just before the loop sleeps, so it must also stop the loop. */
static _Thread_local uv_loop_t *waiting_loop;

static void take_turn(struct store_rig *rig)
{
    waiting_loop = &rig->reactor->loop;
    uv_run(waiting_loop, UV_RUN_ONCE);
    waiting_loop = NULL;
}

static void note_decided(struct limit_question *question)
{
    question->done = NULL;
    if (waiting_loop)
        uv_stop(waiting_loop);
}

enum decision_outcome rig_decide(struct store_rig *rig, enum decision_mode mode, size_t count,
                                 const struct counter_name *names, struct limit_check *checks)
{
    struct limit_question question = {
        .mode = mode, .count = count, .names = names, .checks = checks, .done = note_decided};

    if (!store_decide(rig->session, &question))
        while (question.done)
            take_turn(rig);
    return question.outcome;
}

unsigned rig_spend(struct store_rig *rig, struct counter_name name, struct limit_rule rule,
                   unsigned tries)
{
    unsigned passed = 0;

    while (tries--) {
        struct limit_check check = {.rule = rule, .cost = 1};
        enum decision_outcome outcome = rig_decide(rig, DECISION_ENFORCE, 1, &name, &check);

        assert_true(outcome == OUTCOME_PASSED || outcome == OUTCOME_REFUSED);
        passed += outcome == OUTCOME_PASSED;
    }
    return passed;
}

uint32_t rig_remaining(struct store_rig *rig, struct counter_name name, struct limit_rule rule)
{
    struct limit_check check = {.rule = rule};

    assert_int_equal(rig_decide(rig, DECISION_PEEK, 1, &name, &check), OUTCOME_PASSED);
    return check.standing.remaining;
}

int rig_put_account(struct store_rig *rig, const char *name, const char *plan, const char *key)
{
    struct key_hash hash = key_hash_of(slice_of(key ? key : ""));

    return store_put_accounts(rig->store, &(struct account_record){name, plan, &hash, key ? 1 : 0},
                              1, NULL, &rig->error);
}

static void note_identified(struct key_question *question)
{
    question->done = NULL;
    if (waiting_loop)
        uv_stop(waiting_loop);
}

struct key_question rig_identify(struct store_rig *rig, const char *key)
{
    struct key_question question = {.hash = key_hash_of(slice_of(key)), .done = note_identified};

    if (!store_identify(rig->session, &question))
        while (question.done)
            take_turn(rig);
    return question;
}

int rig_put_access(struct store_rig *rig, enum access_list list, const char *prefix,
                   int64_t until_us)
{
    struct access_entry entry = access_of(list, prefix, until_us);

    return store_put_access(rig->store, &entry, 1, NULL, &rig->error);
}

struct access_standing rig_check_access(struct store_rig *rig, const char *address)
{
    struct address parsed = address_of(address);

    return store_check_access(rig->session, &parsed, rig_now_us());
}

int64_t rig_heard_until_us(struct store_rig *rig, enum access_list list, const char *prefix)
{
    struct access_entry wanted = access_of(list, prefix, 0);

    pthread_mutex_lock(&rig->lock);

    const struct access_entry *heard = find_heard(rig, &wanted);
    int64_t until_us = heard ? heard->until_us : 0;

    pthread_mutex_unlock(&rig->lock);
    return until_us;
}

struct store_health rig_health(struct store_rig *rig)
{
    struct store_health health;

    store_read_health(rig->store, &health);
    return health;
}
