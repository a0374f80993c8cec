#include "gate/refusal_body.h"

#include "base/text.h"
#include "gate/problem.h"

#define QUOTA_EXCEEDED_TYPE "https://iana.org/assignments/http-problem-types#quota-exceeded"

static bool needs_escaping(struct slice text)
{
    bool needs = false;

    for (size_t i = 0; i < text.length; i++)
        needs |= (uint8_t)(text.data[i] - ' ') > '~' - ' ' || text.data[i] == '"' ||
                 text.data[i] == '\\';
    return needs;
}

/* Text from the configuration, within a JSON string that is already open. */
static void append_escaped(struct buffer *body, struct slice text)
{
    size_t start = body->length;

    if (!needs_escaping(text)) {
        buffer_append(body, text);
        return;
    }
    text_append_json(body, text);
    if (body->failed)
        return;
    body->length -= 2;
    memmove(body->data + start, body->data + start + 1, body->length - start);
}

static void append_code(struct buffer *body, const struct verdict *verdict)
{
    if (verdict->refuser && verdict->refuser->code.length)
        append_escaped(body, verdict->refuser->code);
    else
        buffer_append(body, problem_describe(verdict->problem)->code);
}

/* An escape's letters keep their case. */
static void append_code_in_capitals(struct buffer *body, const struct verdict *verdict)
{
    size_t start = body->length;
    bool escaped = false;

    append_code(body, verdict);
    for (char *letter = body->data + start, *end = body->data + body->length; letter < end;
         letter++) {
        char byte = *letter;

        *letter = (char)(byte - (!escaped && byte >= 'a' && byte <= 'z' ? 'a' - 'A' : 0));
        escaped = !escaped && byte == '\\';
    }
}

static inline bool skip(struct slice *text, struct slice start)
{
    if (text->length < start.length || memcmp(text->data, start.data, start.length) != 0)
        return false;
    *text = slice_after(*text, start.length);
    return true;
}

static void append_template(struct passage *passage, struct slice template,
                            void (*append)(struct buffer *buffer, struct slice text))
{
    struct buffer *body = &passage->body;

    while (template.length) {
        const char *brace = memchr(template.data, '{', template.length);
        size_t length = brace ? (size_t)(brace - template.data) : template.length;

        append(body, (struct slice){template.data, length});
        template = slice_after(template, length);
        if (skip(&template, SLICE("{limit}")))
            buffer_append_number(body, passage->progress.refused_size);
        else if (skip(&template, SLICE("{wait}")))
            buffer_append_number(body, (uint64_t)passage->inquiry.verdict.retry_after_s);
        else if (skip(&template, SLICE("{")))
            buffer_append(body, SLICE("{"));
    }
}

static void append_message(struct passage *passage)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    struct buffer *body = &passage->body;

    if (verdict->refuser && verdict->refuser->message.length) {
        append_template(passage, verdict->refuser->message, append_escaped);
        return;
    }
    append_template(passage, problem_describe(verdict->problem)->message, buffer_append);
    if (verdict->status != 429)
        return;
    buffer_append(body, SLICE(" Try again in "));
    buffer_append_number(body, (uint64_t)verdict->retry_after_s);
    buffer_append(body, verdict->retry_after_s == 1 ? SLICE(" second.") : SLICE(" seconds."));
}

static void append_request_id(struct passage *passage)
{
    buffer_append(&passage->body, SLICE("\",\"request_id\":\""));
    buffer_append(&passage->body, (struct slice){passage->request_id, REQUEST_ID_LENGTH});
}

static void write_plain(struct passage *passage)
{
    struct buffer *body = &passage->body;

    buffer_append(body, SLICE("{\"error\":{\"code\":\""));
    append_code(body, &passage->inquiry.verdict);
    buffer_append(body, SLICE("\",\"message\":\""));
    append_message(passage);
    append_request_id(passage);
    buffer_append(body, SLICE("\"}}"));
}

static void write_bucket(struct passage *passage)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    struct buffer *body = &passage->body;

    buffer_append(body, SLICE("{\"error\":{\"code\":\""));
    append_code_in_capitals(body, verdict);
    buffer_append(body, SLICE("\",\"message\":\""));
    append_message(passage);
    buffer_append(body, SLICE("\",\"status\":"));
    buffer_append_number(body, verdict->status);
    if (verdict->status == 429) {
        buffer_append(body, SLICE(",\"retryAfterSeconds\":"));
        buffer_append_number(body, (uint64_t)verdict->retry_after_s);
    }
    buffer_append(body, SLICE("}}"));
}

static bool is_violated(const struct verdict *verdict, size_t index)
{
    return verdict->checks[index].lacked_room && !verdict->checks[index].shadow;
}

static void append_violated_policies(struct buffer *body, const struct verdict *verdict)
{
    bool first = true;

    buffer_append(body, SLICE(",\"violated-policies\":["));
    for (size_t i = 0; i < verdict->limit_count; i++) {
        bool listed = is_violated(verdict, i);

        for (size_t j = 0; listed && j < i; j++)
            listed = !is_violated(verdict, j) ||
                     !slice_equal_fold(verdict->limits[j]->name, verdict->limits[i]->name);
        if (!listed)
            continue;
        buffer_append(body, first ? SLICE("\"") : SLICE(",\""));
        append_escaped(body, verdict->limits[i]->name);
        buffer_append(body, SLICE("\""));
        first = false;
    }
    buffer_append(body, SLICE("]"));
}

static void write_ietf(struct passage *passage)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    struct buffer *body = &passage->body;
    bool over_limit = verdict->problem == PROBLEM_OVER_LIMIT;

    buffer_append(body, SLICE("{\"type\":\""));
    buffer_append(body, over_limit ? SLICE(QUOTA_EXCEEDED_TYPE) : SLICE("about:blank"));
    buffer_append(body, SLICE("\",\"title\":\""));
    buffer_append(body, problem_describe(verdict->problem)->title);
    buffer_append(body, SLICE("\",\"status\":"));
    buffer_append_number(body, verdict->status);
    buffer_append(body, SLICE(",\"detail\":\""));
    append_message(passage);
    buffer_append(body, SLICE("\",\"code\":\""));
    append_code(body, verdict);
    append_request_id(passage);
    buffer_append(body, SLICE("\""));
    if (over_limit)
        append_violated_policies(body, verdict);
    buffer_append(body, SLICE("}"));
}

struct slice refusal_body_write(struct passage *passage)
{
    struct buffer *body = buffer_restart(&passage->body);
    enum reply_style style = passage_style(passage);

    if (style == REPLY_BUCKET)
        write_bucket(passage);
    else if (style == REPLY_IETF)
        write_ietf(passage);
    else
        write_plain(passage);
    return body->failed ? SLICE("{}") : buffer_slice(body);
}
