/* What a store holds. Times are microseconds on the wall clock. */
#pragma once

#include "base/address.h"
#include "base/key_hash.h"
#include "limit/rate.h"

#define STORE_FOREVER INT64_MAX

/* Sizes of C strings, with their NUL. */
#define ACCOUNT_NAME_SIZE 129
#define PLAN_NAME_SIZE 65
#define LIMIT_NAME_SIZE 65
#define REASON_SIZE 201
#define OVERRIDE_TARGET_SIZE 513

/* Bans, those that are over but remembered, and allows, together. */
#define STORE_ACCESS_MAX 1250000
#define STORE_OVERRIDES_MAX 1000000

struct account {
    char name[ACCOUNT_NAME_SIZE];
    char plan[PLAN_NAME_SIZE];
};

enum access_list { ACCESS_BAN, ACCESS_ALLOW };

struct access_entry {
    enum access_list list;
    struct prefix prefix;
    int64_t since_us;
    int64_t until_us;
    uint32_t strikes;   /* of an automatic ban: 1 for the first in a day. Otherwise 0 */
    const char *reason; /* never NULL */
};

enum override_scope { OVERRIDE_PLAN, OVERRIDE_ACCOUNT, OVERRIDE_ROUTE, OVERRIDE_KERNEL };

/* Numbers that an operator has put in place of the file's. A zero leaves that number alone. */
struct override_values {
    struct rate rate;
    uint32_t burst;
    int64_t until_us;
};

struct override {
    enum override_scope scope;
    struct slice target; /* the plan, the account or the route's label; empty for the kernel */
    struct slice limit;
    struct override_values values;
};

/* Hashed into the names of saved counters: the order never changes. */
enum subject_kind { SUBJECT_ADDRESS, SUBJECT_KEY, SUBJECT_ACCOUNT, SUBJECT_HEADER, SUBJECT_ALL };

/* Whom a counter counts. With a limit's name and kind, it identifies the counter. */
struct subject {
    enum subject_kind kind;
    /* The 16 bytes of the client's prefix, a key's hash, an account's name, the SHA-256 of a
     * header's value, or nothing. */
    struct slice id;
    /* The account that a key belongs to. A key without one is a stranger's, and its counters are
     * bounded like those of addresses. */
    struct slice account;
};
