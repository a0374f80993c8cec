/* A store with a folder, a session, an observer and a clock that the test sets. Calls that are not
 * about failing fail the test if they do. */
#pragma once

#include "net/reactor.h"
#include "store/backend.h"

#define RIG_EPOCH_US (INT64_C(1763040060) * US_PER_S) /* the start of a minute */
#define RIG_HEARD_MAX 64

struct store_rig {
    struct store_options options; /* for the next rig_open() */
    char folder[64];
    struct store *store;
    struct reactor *reactor;
    struct store_session *session;
    struct error error;

    /* What the observer has heard. */
    pthread_mutex_t lock;
    struct access_entry heard[RIG_HEARD_MAX]; /* in force, without their reasons */
    size_t heard_count;
    atomic_bool rejects_access;
    atomic_uint override_changes;
};

/* Makes the folder and sets the clock to RIG_EPOCH_US. The store is not open yet. */
struct store_rig *rig_create(void);
void rig_destroy(struct store_rig *rig);

int rig_try_open(struct store_rig *rig);
void rig_open(struct store_rig *rig);
void rig_close(struct store_rig *rig);
void rig_restart(struct store_rig *rig);

/* All rigs share the clock. */
int64_t rig_now_us(void);
void rig_set_time(double seconds_since_epoch);

struct limit_rule rule_of(enum limit_kind kind, const char *rate, uint32_t burst);
struct counter_name name_for_account(const char *limit, const char *account);
struct counter_name name_for_address(const char *limit, const struct address *address);
struct address address_of(const char *text);
struct address address_numbered(uint32_t number);
struct access_entry access_of(enum access_list list, const char *prefix, int64_t until_us);

enum decision_outcome rig_decide(struct store_rig *rig, enum decision_mode mode, size_t count,
                                 const struct counter_name *names, struct limit_check *checks);

/* Asks `tries` times, and returns how many passed. */
unsigned rig_spend(struct store_rig *rig, struct counter_name name, struct limit_rule rule,
                   unsigned tries);
uint32_t rig_remaining(struct store_rig *rig, struct counter_name name, struct limit_rule rule);

/* `key` may be NULL. */
int rig_put_account(struct store_rig *rig, const char *name, const char *plan, const char *key);
struct key_question rig_identify(struct store_rig *rig, const char *key);

int rig_put_access(struct store_rig *rig, enum access_list list, const char *prefix,
                   int64_t until_us);
struct access_standing rig_check_access(struct store_rig *rig, const char *address);

/* The end of this ban or allow as the observer knows it, or 0. */
int64_t rig_heard_until_us(struct store_rig *rig, enum access_list list, const char *prefix);

struct store_health rig_health(struct store_rig *rig);
