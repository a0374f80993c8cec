#include "control/diagnosis.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/duration.h"
#include "control/keys.h"
#include "control/limits.h"
#include "gate/problem.h"

#define SAFE_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@"

enum kernel_limit diagnosis_kernel_limit(enum packet_outcome outcome)
{
    static const enum packet_outcome outcomes[KERNEL_LIMIT_COUNT] = {
        [KERNEL_CONNECTIONS] = OUTCOME_CONNECTIONS,
        [KERNEL_PACKETS] = OUTCOME_PACKETS,
        [KERNEL_PREFIX_CONNECTIONS] = OUTCOME_PREFIX_CONNECTIONS,
        [KERNEL_NEWCOMERS] = OUTCOME_NEWCOMERS,
    };
    enum kernel_limit limit = 0;

    while (limit < KERNEL_LIMIT_COUNT && outcomes[limit] != outcome)
        limit++;
    return limit;
}

static void append_wait(struct buffer *text, int64_t wait_us)
{
    char span[DURATION_TEXT_MAX];

    if (wait_us == STORE_FOREVER)
        buffer_append(text, SLICE(" until the ban is lifted"));
    else if (wait_us > 0)
        buffer_printf(text, " for another %s",
                      duration_format(clock_ceil_s(wait_us) * US_PER_S, span));
}

static const char *describe_bad_key(const struct survey *survey)
{
    if (!survey->has_key)
        return "the route needs a key";
    return survey->key.status == KEY_REVOKED ? "the key is revoked" : "no account has this key";
}

static void append_cause(struct buffer *text, const struct call *call,
                         const struct diagnosis *diagnosis)
{
    const struct plan *plan = survey_plan(call);

    switch (diagnosis->problem) {
    case PROBLEM_OVER_LIMIT:
        buffer_printf(text, "over the limit %s", diagnosis->refuser.limit->name.data);
        break;
    case PROBLEM_REJECTIONS:
        buffer_append(text, SLICE("too many requests from this address got 401 or 403"));
        break;
    case PROBLEM_BANNED:
        buffer_append(text, SLICE("the address is banned"));
        break;
    case PROBLEM_UNAUTHORIZED:
        buffer_append(text, slice_of(describe_bad_key(call->survey)));
        break;
    case PROBLEM_WRONG_PLAN:
        if (plan || !call->survey->has_key)
            buffer_printf(text, "the route does not admit the plan %s",
                          plan ? plan->name.data : "guest");
        else
            buffer_printf(text, "the configuration has no plan %s", call->account.plan);
        break;
    default:
        buffer_append(text, problem_describe(diagnosis->problem)->message);
    }
}

static void append_summary(struct buffer *text, const struct call *call,
                           const struct diagnosis *diagnosis)
{
    bool is_dropped = diagnosis->drop >= OUTCOME_FIRST_DROP;
    bool is_everywhere = diagnosis->has_request || diagnosis->problem == PROBLEM_BANNED;

    if (!is_dropped && diagnosis->problem == PROBLEM_NONE) {
        buffer_append(text, diagnosis->has_request ? SLICE("passes")
                                                   : SLICE("passes: no ban, and no limit used up"));
        return;
    }
    if (diagnosis->shadow)
        buffer_append(text, SLICE("passes, but without shadow would be "));
    if (is_dropped) {
        buffer_append(text, SLICE("dropped in the kernel"));
        append_wait(text, diagnosis->wait_us);
        if (diagnosis->drop != OUTCOME_BANNED)
            buffer_printf(text, ": %s", kernel_outcome_help(diagnosis->drop));
        return;
    }
    buffer_printf(text, "refused with %u%s", problem_describe(diagnosis->problem)->status,
                  is_everywhere ? "" : " on some routes");
    append_wait(text, diagnosis->wait_us);
    buffer_append(text, SLICE(": "));
    append_cause(text, call, diagnosis);
}

/* Quotes the word, since an operator will paste the command into a shell. */
static void append_word(struct buffer *command, const char *word)
{
    bool is_safe = word[strspn(word, SAFE_IN_SHELL)] == '\0';

    buffer_append(command, is_safe ? SLICE(" ") : SLICE(" '"));
    for (; *word; word++)
        buffer_append(command, *word == '\'' ? SLICE("'\\''") : (struct slice){word, 1});
    buffer_append(command, is_safe ? SLICE("") : SLICE("'"));
}

/* Takes the words up to the first NULL. */
static void put_remedy(struct json_writer *reply, const char *purpose, const char *const *words)
{
    CLEANUP(buffer_free) struct buffer command = {0};

    buffer_append(&command, SLICE("sluicectl"));
    for (; *words; words++)
        append_word(&command, *words);
    json_open_object(reply, NULL);
    json_put_string(reply, "purpose", purpose);
    json_put_slice(reply, "command", buffer_slice(&command));
    json_close_object(reply);
    reply->text.failed |= command.failed;
}

#define PUT_REMEDY(reply, purpose, ...)                                                            \
    put_remedy(reply, purpose, (const char *const[]){__VA_ARGS__, NULL})

static uint32_t doubled(uint32_t count)
{
    return MIN(count, RATE_COUNT_MAX / 2) * 2;
}

/* The command would replace an override that stands, so it then keeps that one's end. */
static void put_raise(struct call *call, struct override place, struct limit_rule rule)
{
    char option[16], rate[RATE_TEXT_MAX], span[DURATION_TEXT_MAX];
    char digits[NUMBER_TEXT_MAX + 1] = "";
    const char *words[12] = {"limit", "set", place.limit.data, option, place.target.data};
    size_t count = place.target.length ? 5 : 4;
    bool stands = store_find_override(call->daemon->session, place.scope, place.target, place.limit,
                                      call->now_us, &place.values);

    snprintf(option, sizeof option, "--%s", limits_scope_name(place.scope));
    words[count++] = "--rate";
    words[count++] = rate_format((struct rate){doubled(rule.rate.count), rule.rate.period_s}, rate);
    if (rule.kind == LIMIT_BUCKET) {
        words[count++] = "--burst";
        words[count++] = number_format(doubled(rule.size), digits).data;
    }
    if (!stands || place.values.until_us != STORE_FOREVER) {
        words[count++] = "--for";
        words[count] = stands ? duration_format(place.values.until_us - call->now_us, span) : "1h";
    }
    put_remedy(&call->reply, stands ? "double its override" : "double it for an hour", words);
}

static void put_limit_remedies(struct call *call, const struct allowance *refuser,
                               const char *address, const char *key)
{
    struct json_writer *reply = &call->reply;
    const struct limit *limit = refuser->limit;
    const char *account = call->account.name;
    bool counts_customer = key && (limit->per == PER_KEY || limit->per == PER_ACCOUNT);

    if (counts_customer)
        PUT_REMEDY(reply, "reset it", "usage", "reset", "--key", key);
    else if (address && limit->per != PER_ALL)
        PUT_REMEDY(reply, "reset it", "usage", "reset", "--address", address);

    struct override place = {OVERRIDE_ACCOUNT, slice_of(account), .limit = limit->name};
    if (!counts_customer || !account[0]) {
        place.scope = refuser->plan ? OVERRIDE_PLAN : OVERRIDE_ROUTE;
        place.target = refuser->plan ? refuser->plan->name : refuser->route->label;
    }
    put_raise(call, place, refuser->rule);
}

static void put_ban_remedies(struct call *call, const struct diagnosis *diagnosis,
                             const char *address)
{
    struct prefix client = prefix_of_client(&call->survey->address, call->policy->ipv6_prefix);
    bool covers_others = false;
    char text[ADDRESS_TEXT_MAX];

    FOR_EACH (ban, diagnosis->bans, diagnosis->ban_count) {
        PUT_REMEDY(&call->reply, "lift it", "ban", "remove",
                   ban->bits == 128 ? address : prefix_format(ban, text));
        covers_others |= ban->bits < client.bits;
    }
    if (covers_others)
        PUT_REMEDY(&call->reply, "let this address alone through", "allow", "add", address);
}

static void put_remedies(struct call *call, const struct diagnosis *diagnosis)
{
    const struct survey *survey = call->survey;
    const struct route *route = diagnosis->route;
    const struct kernel_limit_status *bucket = &diagnosis->kernel_limit;
    enum kernel_limit kernel_limit = diagnosis_kernel_limit(diagnosis->drop);
    char address_text[ADDRESS_TEXT_MAX];
    char key_text[HASH_TEXT_MAX];
    const char *address =
        survey->has_address ? address_format(&survey->address, address_text) : NULL;
    const char *key = survey->has_key ? keys_format_hash(&survey->key.hash, key_text) : NULL;

    if (kernel_limit < KERNEL_LIMIT_COUNT) {
        put_raise(call,
                  (struct override){OVERRIDE_KERNEL, SLICE(""),
                                    .limit = slice_of(kernel_limit_name(kernel_limit))},
                  (struct limit_rule){LIMIT_BUCKET, bucket->rate, .size = bucket->burst});
        PUT_REMEDY(&call->reply, "exempt the address", "allow", "add", address, "--for", "1h");
    } else if (diagnosis->problem == PROBLEM_BANNED) {
        put_ban_remedies(call, diagnosis, address);
    } else if (diagnosis->problem == PROBLEM_OVER_LIMIT) {
        put_limit_remedies(call, &diagnosis->refuser, address, key);
    } else if (diagnosis->problem == PROBLEM_REJECTIONS && address) {
        PUT_REMEDY(&call->reply, "reset it", "usage", "reset", "--address", address);
    } else if (diagnosis->problem == PROBLEM_UNAUTHORIZED && key) {
        PUT_REMEDY(&call->reply, "give it to an account", "key", "add", "ACCOUNT", key);
    } else if (diagnosis->problem == PROBLEM_WRONG_PLAN && call->account.name[0]) {
        PUT_REMEDY(&call->reply, "change the plan", "account", "set", call->account.name, "--plan",
                   route && route->plan_count == 1 ? route->plans[0]->name.data : "PLAN");
    }
}

void diagnosis_put(struct call *call, const struct diagnosis *diagnosis)
{
    CLEANUP(buffer_free) struct buffer summary = {0};
    struct json_writer *reply = &call->reply;
    const struct problem_description *problem = problem_describe(diagnosis->problem);
    bool is_dropped = diagnosis->drop >= OUTCOME_FIRST_DROP;
    bool is_refused = !is_dropped && diagnosis->problem != PROBLEM_NONE;

    json_put_string(reply, "verdict", is_dropped ? "dropped" : is_refused ? "refused" : "passed");
    json_put_bool(reply, "shadowed", diagnosis->shadow && (is_dropped || is_refused));
    json_put_string(reply, "reason",
                    is_dropped   ? kernel_outcome_name(diagnosis->drop)
                    : is_refused ? problem->name
                                 : NULL);
    if (is_refused)
        json_put_number(reply, "status", problem->status);
    if (diagnosis->wait_us > 0 && diagnosis->wait_us != STORE_FOREVER)
        json_put_number(reply, "retry_after_s", (uint64_t)clock_ceil_s(diagnosis->wait_us));
    append_summary(&summary, call, diagnosis);
    json_put_slice(reply, "summary", buffer_slice(&summary));
    json_open_array(reply, "remedies");
    put_remedies(call, diagnosis);
    json_close_array(reply);
}
