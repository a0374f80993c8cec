/* Turns a request into a verdict: who is asking, on which route, and is there room?
 *
 * A gate belongs to one thread. It knows nothing of connections or framing, so the proxy, decide
 * mode and `explain` all get the same answers. */
#pragma once

#include "policy/policy.h"
#include "store/session.h"

#define REQUEST_ID_LENGTH 32

struct gate_request {
    struct slice method;
    struct slice target; /* path and query */
    struct slice host;
    struct header_list headers;
    struct address
        peer; /* the source in a PROXY header, if there was one; zeros on a Unix socket */
    bool peer_is_unix;
    bool secure;
    bool has_body;
    /* A front proxy's forward-auth call: the method, target and host are taken from its
     * X-Forwarded- headers, and a pass lists every upstream header, empty if it has no value. */
    bool decide;
    /* For `explain`: charges, counts and reports nothing. `key` stands in for the headers' key,
     * and a `peer` of zeros is no one, whom no ban or allow covers. */
    bool dry_run;
    const struct key_hash *key;
};

/* Why a request is not served. One table gives each its status, code and message. */
enum problem {
    PROBLEM_NONE,
    PROBLEM_OVER_LIMIT,
    PROBLEM_REJECTIONS,
    PROBLEM_BANNED,
    PROBLEM_UNAUTHORIZED,
    PROBLEM_WRONG_PLAN,
    PROBLEM_AMBIGUOUS_TARGET,
    PROBLEM_TWO_KEYS,
    PROBLEM_UNTRUSTED_PROXY,
    PROBLEM_NEEDS_HTTPS,
    PROBLEM_LIMITER_UNAVAILABLE,
    PROBLEM_INCOMPLETE_CALL, /* to a `decide` listener */
    /* Those below are found outside the gate, and come through gate_fail(). */
    PROBLEM_MALFORMED,            /* 400 */
    PROBLEM_SLOW_REQUEST,         /* 408 */
    PROBLEM_BODY_TOO_LARGE,       /* 413 */
    PROBLEM_TARGET_TOO_LONG,      /* 414 */
    PROBLEM_EXPECTATION,          /* 417 */
    PROBLEM_HEADERS_TOO_LARGE,    /* 431 */
    PROBLEM_ADDRESS_CONNECTIONS,  /* 429 */
    PROBLEM_TOO_MANY_CONNECTIONS, /* 503 */
    PROBLEM_UPSTREAM_UNAVAILABLE, /* 502 */
    PROBLEM_UPSTREAM_TIMEOUT,     /* 504 */
    PROBLEM_COUNT
};

/* All that it points to lasts until gate_end(). */
struct verdict {
    enum problem problem;  /* PROBLEM_NONE means forward it */
    enum problem shadowed; /* what would have refused it, but for a `shadow` */
    unsigned status;       /* of the refusal */
    bool closes;           /* the connection, after the refusal */
    struct slice body;     /* of the refusal */
    /* Every header of a refusal but its framing and Date, or those to add to the upstream's. */
    struct header_list response_headers;
    struct header_list upstream_headers;
    struct slice request_id;

    /* What the gate found out, for `explain` and the monitor. */
    const struct policy *policy;
    const struct route *route; /* or NULL */
    struct slice method;
    struct slice target;
    struct address client;
    struct slice account; /* empty without one, like `plan` */
    struct slice plan;
    const struct key_hash *key; /* or NULL */
    struct access_standing access;
    size_t limit_count;
    const struct limit *const *limits;
    const struct limit_check *checks; /* with overrides applied; one for each of `limits` */
    const struct limit *refuser;      /* or the limit that would refuse; or NULL */
    int64_t retry_after_s;
};

/* One request's passage through the gate. */
struct inquiry {
    struct gate_request request; /* what it points to must last until gate_end() */
    struct verdict verdict;
    void (*decided)(struct inquiry *inquiry);
    void *owner;
};

/* Any of the functions may be NULL. They are called on the gate's thread. */
struct gate_hooks {
    void *context;
    /* Asks `keys.lookup` about a key that the store lacks, on the terms of store_identify(). */
    bool (*look_up)(void *context, const struct policy *policy, struct key_question *question);
    /* Each verdict of gate_ask(), and of gate_fail() on a request that was never asked about. */
    void (*observe)(void *context, const struct verdict *verdict);
};

/* What the gates of one process remember together. It outlives them. */
struct gate_memory;
struct gate_memory *gate_memory_create(void);
void gate_memory_destroy(struct gate_memory *memory);

struct gate;

/* Retains the policy. NULL without memory. */
struct gate *gate_create(const struct policy *policy, struct gate_memory *memory,
                         struct store_session *session, const struct gate_hooks *hooks);

/* Every inquiry has ended, and the session and look-ups have been closed. */
void gate_destroy(struct gate *gate);

/* For the inquiries that begin from now on. Retains it. */
void gate_set_policy(struct gate *gate, const struct policy *policy);

/* Asks `keys.lookup` through the hook, on its terms. Without a hook the key is KEY_UNCHECKED. */
bool gate_look_up(struct gate *gate, struct key_question *question);

/* The caller fills in all but the verdict. NULL without memory. */
struct inquiry *gate_begin(struct gate *gate);

/* Returns true if the verdict is ready. If not, `decided` is called when it is. */
bool gate_ask(struct inquiry *inquiry);

/* Makes the verdict a refusal in the route's style, with the limit headers as charged. It may come
 * after a verdict to forward, or in place of gate_ask() for a request that was not read whole. */
void gate_fail(struct inquiry *inquiry, enum problem problem);

/* Whether a client's header or trailer may reach the upstream. */
bool gate_admits_request_header(const struct inquiry *inquiry, const struct header *header);

/* Tells the gate of the upstream's answer, which may charge a limit or add to `response_headers`.
 * Then the second says whether one of the upstream's headers may reach the client. */
void gate_hear_response(struct inquiry *inquiry, unsigned status, struct header_list headers);
bool gate_admits_response_header(const struct inquiry *inquiry, const struct header *header);

/* At any time. `decided` is not called afterwards. */
void gate_end(struct inquiry *inquiry);
