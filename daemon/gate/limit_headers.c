#include "gate/limit_headers.h"

#include "base/clock.h"

/* The limits to show, one of each name. */
struct showing {
    size_t count;
    const struct limit *limits[PASSAGE_LIMITS_MAX];
    const struct limit_check *checks[PASSAGE_LIMITS_MAX];
    int64_t now_us;
};

static bool has_less_left(const struct limit_check *a, const struct limit_check *b)
{
    if (a->standing.remaining != b->standing.remaining)
        return a->standing.remaining < b->standing.remaining;
    return a->standing.full_us > b->standing.full_us;
}

static void show(struct showing *showing, const struct limit *limit,
                 const struct limit_check *check)
{
    size_t place = 0;

    while (place < showing->count && !slice_equal_fold(showing->limits[place]->name, limit->name))
        place++;
    if (limit->shadow || place == PASSAGE_LIMITS_MAX)
        return;
    if (place == showing->count)
        showing->count++;
    else if (!has_less_left(check, showing->checks[place]))
        return;
    showing->limits[place] = limit;
    showing->checks[place] = check;
}

static void write_bucket(struct passage *passage, const struct showing *showing)
{
    const struct limit_check *least = showing->checks[0];

    for (size_t i = 1; i < showing->count; i++)
        if (has_less_left(showing->checks[i], least))
            least = showing->checks[i];
    passage_add_number(passage, SLICE("X-RateLimit-Limit"), least->rule.size);
    passage_add_number(passage, SLICE("X-RateLimit-Remaining"), least->standing.remaining);
    passage_add_number(passage, SLICE("X-RateLimit-Reset"),
                       (uint64_t)clock_ceil_s(showing->now_us + least->standing.full_us));
}

static void write_quota(struct passage *passage, const struct showing *showing)
{
    for (size_t i = 0; i < showing->count; i++) {
        passage_add_number(passage, showing->limits[i]->quota_limit_header,
                           showing->checks[i]->rule.size);
        passage_add_number(passage, showing->limits[i]->quota_remaining_header,
                           showing->checks[i]->standing.remaining);
    }
}

static void append_item(struct buffer *text, const struct showing *showing, size_t index)
{
    buffer_append(text, index ? SLICE(", \"") : SLICE("\""));
    buffer_append(text, showing->limits[index]->name);
    buffer_append(text, SLICE("\""));
}

static void append_parameter(struct buffer *text, struct slice name, uint64_t value)
{
    buffer_append(text, name);
    buffer_append_number(text, value);
}

/* A bucket's window is the time in which it earns its burst. Months differ, so they give none. */
static void append_policy(struct buffer *text, const struct limit_rule *rule)
{
    struct rate rate = rule->rate;
    uint64_t earned = rule->size ? rule->size : rate.count;

    append_parameter(text, SLICE(";q="), rule->size);
    if (rate.period_s != RATE_MONTH)
        append_parameter(text, SLICE(";w="),
                         (earned * rate.period_s + rate.count - 1) / rate.count);
}

static void write_ietf(struct passage *passage, const struct showing *showing)
{
    struct buffer *text = buffer_restart(&passage->header_text);

    for (size_t i = 0; i < showing->count; i++) {
        append_item(text, showing, i);
        append_policy(text, &showing->checks[i]->rule);
    }
    size_t policy_length = text->length;

    for (size_t i = 0; i < showing->count; i++) {
        const struct limit_standing *standing = &showing->checks[i]->standing;

        append_item(text, showing, i);
        append_parameter(text, SLICE(";r="), standing->remaining);
        append_parameter(text, SLICE(";t="), (uint64_t)clock_ceil_s(standing->more_us));
    }
    if (text->failed)
        return;
    passage_add_header(passage, SLICE("RateLimit-Policy"),
                       (struct slice){text->data, policy_length});
    passage_add_header(passage, SLICE("RateLimit"), slice_after(buffer_slice(text), policy_length));
}

static void write_in_style(struct passage *passage, const struct showing *showing)
{
    enum reply_style style = passage_style(passage);

    if (showing->count == 0)
        return;
    if (style == REPLY_BUCKET)
        write_bucket(passage, showing);
    else if (style == REPLY_QUOTA)
        write_quota(passage, showing);
    else if (style == REPLY_IETF)
        write_ietf(passage, showing);
}

void limit_headers_write(struct passage *passage)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    struct showing showing;

    if (passage_style(passage) == REPLY_PLAIN || passage->progress.preflight)
        return;
    showing.count = 0;
    showing.now_us = passage->now_us;
    for (size_t i = 0; i < verdict->limit_count; i++)
        show(&showing, verdict->limits[i], &verdict->checks[i]);
    write_in_style(passage, &showing);
}

void limit_headers_write_zeros(struct passage *passage)
{
    const struct route *route = passage->inquiry.verdict.route;
    struct limit_check zeros[PASSAGE_LIMITS_MAX + 1];
    struct showing showing = {0};

    for (size_t i = 0; i < route->plan_count; i++) {
        struct limit_list limits = route->plans[i]->limits;

        FOR_EACH (limit, limits.items, limits.count) {
            zeros[showing.count] = (struct limit_check){.rule.rate = limit->rule.rate};
            if (route_charges(route, limit))
                show(&showing, limit, &zeros[showing.count]);
        }
    }
    write_in_style(passage, &showing);
}
