#include "gate/cors.h"

#define ALLOW_ORIGIN SLICE("Access-Control-Allow-Origin")
#define ANY_ORIGIN SLICE("*")

/* The value for Access-Control-Allow-Origin, or nothing. */
static struct slice allowed_origin(const struct passage *passage)
{
    const struct policy *policy = passage->inquiry.verdict.policy;
    struct slice allowed = {0};

    if (!passage_has_header(passage, HEADER_ORIGIN))
        return allowed;

    struct slice origin = header_find(passage->inquiry.request.headers, HEADER_ORIGIN)->value;
    for (size_t i = 0; i < policy->cors_origin_count; i++) {
        if (slice_equal_fold(policy->cors_origins[i], origin))
            return origin;
        if (slice_equal(policy->cors_origins[i], ANY_ORIGIN))
            allowed = ANY_ORIGIN;
    }
    return allowed;
}

static void expose(struct passage *passage)
{
    struct header_list headers = passage->inquiry.verdict.response_headers;
    struct buffer *names = buffer_restart(&passage->exposed);

    for (size_t i = 0; i < headers.count; i++) {
        if (i > 0)
            buffer_append(names, SLICE(", "));
        buffer_append(names, headers.items[i].name);
    }
    if (!names->failed)
        passage_add_header(passage, SLICE("Access-Control-Expose-Headers"), buffer_slice(names));
}

static void share(struct passage *passage, struct slice origin)
{
    passage_add_header(passage, ALLOW_ORIGIN, origin);
    passage_add_header(passage, SLICE("Vary"), SLICE("Origin"));
}

void cors_share_refusal(struct passage *passage)
{
    struct slice origin = allowed_origin(passage);

    if (origin.length == 0)
        return;
    expose(passage);
    share(passage, origin);
    if (!slice_equal(origin, ANY_ORIGIN))
        passage_add_header(passage, SLICE("Access-Control-Allow-Credentials"), SLICE("true"));
}

void cors_expose_headers(struct passage *passage)
{
    if (passage->replacing_count && allowed_origin(passage).length)
        expose(passage);
}

void cors_share_response(struct passage *passage, struct header_list upstream_headers)
{
    struct slice origin = passage->replacing_count ? allowed_origin(passage) : (struct slice){0};

    if (origin.length && !header_find_named(upstream_headers, ALLOW_ORIGIN) &&
        !header_find_named(passage->inquiry.verdict.response_headers, ALLOW_ORIGIN))
        share(passage, origin);
}
