#include "gate/reply.h"

#include "gate/cors.h"
#include "gate/limit_headers.h"
#include "gate/problem.h"
#include "gate/refusal_body.h"

static void start_headers(struct passage *passage)
{
    passage->inquiry.verdict.response_headers = (struct header_list){passage->response_headers, 0};
}

void reply_pass(struct passage *passage)
{
    start_headers(passage);
    limit_headers_write(passage);
    passage->replacing_count = passage->inquiry.verdict.response_headers.count;
    cors_expose_headers(passage);
}

/* Behind a proxy, the port that clients use is not one of ours. */
static uint16_t https_port(const struct passage *passage)
{
    const struct policy *policy = passage->inquiry.verdict.policy;
    uint16_t port = 0;

    for (size_t i = 0; !passage->progress.peer_is_trusted && i < policy->listener_count; i++) {
        const struct listener_policy *listener = &policy->listeners[i];

        if (listener->tls_count && !listener->decide && !listener->proxy_protocol &&
            (!port || listener->address.port == 443))
            port = listener->address.port;
    }
    return port ? port : 443;
}

static struct slice without_port(struct slice host)
{
    const char *colon = memrchr(host.data, ':', host.length);

    if (colon && host.data[host.length - 1] != ']')
        host.length = (size_t)(colon - host.data);
    return host;
}

static void add_location(struct passage *passage)
{
    struct slice target = passage->inquiry.verdict.target;
    struct buffer *text = buffer_restart(&passage->header_text);
    uint16_t port = https_port(passage);

    buffer_append(text, SLICE("https://"));
    buffer_append(text, without_port(passage->host));
    if (port != 443) {
        buffer_append(text, SLICE(":"));
        buffer_append_number(text, port);
    }
    buffer_append(text, target.data[0] == '/' ? target : SLICE("/"));
    if (!text->failed)
        passage_add_header(passage, SLICE("Location"), buffer_slice(text));
}

static void add_headers_of(struct passage *passage, enum problem problem)
{
    if (problem == PROBLEM_UNAUTHORIZED)
        passage_add_header(passage, SLICE("WWW-Authenticate"),
                           passage->inquiry.verdict.key ? SLICE("Bearer error=\"invalid_token\"")
                                                        : SLICE("Bearer"));
    else if (problem == PROBLEM_WRONG_PLAN)
        limit_headers_write_zeros(passage);
    else if (problem == PROBLEM_NEEDS_HTTPS)
        add_location(passage);
    else if (problem != PROBLEM_REJECTIONS && problem != PROBLEM_BANNED)
        limit_headers_write(passage);
}

void reply_refuse(struct passage *passage, enum problem problem)
{
    const struct problem_description *description = problem_describe(problem);
    struct verdict *verdict = &passage->inquiry.verdict;

    verdict->problem = problem;
    verdict->status = description->status;
    verdict->closes =
        description->closes || (problem == PROBLEM_BANNED && !passage->progress.peer_is_trusted);
    start_headers(passage);
    add_headers_of(passage, problem);
    if (verdict->status == 429) {
        verdict->retry_after_s = MAX(verdict->retry_after_s, 1);
        passage_add_number(passage, SLICE("Retry-After"), (uint64_t)verdict->retry_after_s);
    }
    passage_add_header(passage, SLICE("X-Request-Id"), verdict->request_id);
    cors_share_refusal(passage);
    passage_add_header(passage, SLICE("Cache-Control"), SLICE("no-store"));
    passage_add_header(passage, SLICE("Content-Type"),
                       passage_style(passage) == REPLY_IETF ? SLICE("application/problem+json")
                                                            : SLICE("application/json"));
    passage->replacing_count = verdict->response_headers.count;
    verdict->body = refusal_body_write(passage);
}

bool gate_admits_response_header(const struct inquiry *inquiry, const struct header *header)
{
    const struct passage *passage = passage_of(inquiry);

    for (size_t i = 0; i < passage->replacing_count; i++)
        if (slice_equal_fold(passage->response_headers[i].name, header->name))
            return false;
    return true;
}
