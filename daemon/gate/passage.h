/* What the gate's files share, and no one else includes: a gate, and one request's way through it.
 *
 * gate.c owns the memory. admission.c takes the steps, charge.c works out what they ask the store,
 * and the rest write the verdict. */
#pragma once

#include <sys/queue.h>

#include "gate/accepted_keys.h"
#include "gate/allowance.h"
#include "gate/gate.h"
#include "gate/request_id.h"

#define PASSAGE_LIMITS_MAX (LIMIT_CHECKS_MAX - 1)

/* Two for each limit, five of a refusal's own, and four for CORS. */
#define RESPONSE_HEADERS_MAX (2 * PASSAGE_LIMITS_MAX + 9)
#define UPSTREAM_HEADERS_MAX (POLICY_PLAN_HEADERS_MAX + 6)

struct gate {
    const struct policy *policy;
    struct gate_memory *memory;
    struct store_session *session;
    struct gate_hooks hooks;
    struct request_id_source ids;
    LIST_HEAD(, passage) open, spare;
    size_t spare_count;
};

/* The counters of one question to the store. */
struct bill {
    size_t count;
    const struct limit *limits[LIMIT_CHECKS_MAX];
    struct counter_name names[LIMIT_CHECKS_MAX];
    struct limit_check checks[LIMIT_CHECKS_MAX];
};

/* A step returns true once the verdict is ready, and false if it waits for an answer. */
typedef bool passage_step(struct passage *passage);

/* The part of a passage that starts as zeros. */
struct progress {
    passage_step *resume; /* NULL if nothing follows the answer that is awaited */
    bool waiting;
    bool ended;          /* by its owner, so the answer only frees it */
    bool retains_policy; /* because the gate has moved on to another */
    bool introduced;
    bool concluded;

    bool peer_is_trusted;
    bool secure;
    bool preflight;
    bool stranger;        /* has a key that only the upstream can check */
    bool lock_out_is_due; /* the address's rejections must be checked before the key works */
    bool key_is_noted;    /* as accepted, this very second */
    bool awaits_status;   /* the upstream's answer may charge something */

    enum problem objection; /* the first reason found to refuse it */
    uint32_t refused_size;  /* of the limit that objects */
    struct caller caller;
};

struct passage {
    struct inquiry inquiry;
    struct progress progress;
    struct gate *gate;
    LIST_ENTRY(passage) link;

    uint32_t header_ids; /* a bit for each one that the request has */
    int64_t now_us;
    struct slice host;
    struct address client_prefix;
    char request_id[REQUEST_ID_LENGTH];
    char client_text[ADDRESS_TEXT_MAX];

    /* These keep their memory from one request to the next. */
    struct buffer body;
    struct buffer header_text;  /* values that are more than a number */
    struct buffer exposed;      /* the names of the headers that scripts may read */
    struct buffer counter_text; /* a preflight's counter names */

    /* A store that answers later reads these after the request is gone. */
    struct limit_question limit_question;
    struct key_question key_question;
    struct bill bill;
    struct bill side_bill; /* for rejections alone, and for what the upstream's answer charges */
    struct key_hash header_hashes[PASSAGE_LIMITS_MAX];

    size_t replacing_count; /* the first response headers, which displace the upstream's */
    struct header response_headers[RESPONSE_HEADERS_MAX];
    char numbers[RESPONSE_HEADERS_MAX][NUMBER_TEXT_MAX];
    struct header upstream_headers[UPSTREAM_HEADERS_MAX];
};

/* Empties one of a passage's buffers, and keeps its memory. */
static inline struct buffer *buffer_restart(struct buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
    return buffer;
}

static inline struct passage *passage_of(const struct inquiry *inquiry)
{
    return CONTAINER_OF(inquiry, struct passage, inquiry);
}

static inline bool passage_has_header(const struct passage *passage, enum header_id id)
{
    return passage->header_ids >> id & 1;
}

static inline void passage_add_header(struct passage *passage, struct slice name,
                                      struct slice value)
{
    passage->response_headers[passage->inquiry.verdict.response_headers.count++] =
        (struct header){.name = name, .value = value};
}

static inline void passage_add_number(struct passage *passage, struct slice name, uint64_t number)
{
    char *text = passage->numbers[passage->inquiry.verdict.response_headers.count];

    passage_add_header(passage, name, number_format(number, text));
}

static inline enum reply_style passage_style(const struct passage *passage)
{
    const struct route *route = passage->inquiry.verdict.route;

    return route ? route->reply : REPLY_PLAIN;
}

/* Each runs `next` when the answer is there, which may be at once. */
bool passage_decide(struct passage *passage, struct bill *bill, enum decision_mode mode,
                    passage_step *next);
bool passage_await(struct passage *passage, bool answered, passage_step *next);
