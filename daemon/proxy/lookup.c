#include "proxy/lookup.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "http/fetch.h"

enum { CALLS_MAX = 64, TIMEOUT_MS = 2000, RESPONSE_MAX_BYTES = 16 * 1024 };

struct call {
    LIST_ENTRY(call) link;
    struct lookups *lookups;
    struct fetch *fetch;
    uint64_t asked_ms;
    struct key_question answer;
    struct buffer waiting; /* pointers to questions */
};

struct lookups {
    struct reactor *reactor;
    struct lookup_cache *cache;
    struct tls_client *tls; /* made when it is first needed */
    LIST_HEAD(, call) calls;
    size_t call_count;
};

struct lookups *lookups_create(struct reactor *reactor, struct lookup_cache *cache)
{
    struct lookups *lookups = malloc(sizeof *lookups);

    if (lookups)
        *lookups = (struct lookups){.reactor = reactor, .cache = cache};
    return lookups;
}

static void finish(struct call *call)
{
    struct key_question **questions = (void *)call->waiting.data;

    LIST_REMOVE(call, link);
    call->lookups->call_count--;
    for (size_t i = 0; i < call->waiting.length / sizeof(struct key_question *); i++) {
        questions[i]->status = call->answer.status;
        questions[i]->account = call->answer.account;
        questions[i]->done(questions[i]);
    }
    buffer_free(&call->waiting);
    free(call);
}

void lookups_destroy(struct lookups *lookups)
{
    if (!lookups)
        return;
    while (!LIST_EMPTY(&lookups->calls)) {
        fetch_cancel(LIST_FIRST(&lookups->calls)->fetch);
        finish(LIST_FIRST(&lookups->calls));
    }
    tls_client_destroy(lookups->tls);
    free(lookups);
}

/* The name goes into a header for the upstream, so it must be printable. */
static int read_name(const cJSON *object, const char *field, char *name, size_t size,
                     struct error *error)
{
    struct slice text =
        slice_of(cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, field)));

    if (text.length == 0 || !text_is_printable(text) || !slice_to_string(text, name, size))
        return error_set(error, EPROTO, "\"%s\" must be a string of 1 to %zu printable bytes",
                         field, size - 1);
    return 0;
}

static int read_answer(const struct fetch_result *result, struct key_question *answer,
                       struct error *error)
{
    CLEANUP(json_free) cJSON *object = NULL;
    struct account *account = &answer->account;

    if (result->failure)
        return error_set(error, EIO, "%s", result->reason);
    if (result->status != 200 && result->status != 404)
        return error_set(error, EPROTO, "it answered %u, and only 200 and 404 are understood",
                         result->status);
    if (result->status == 200 &&
        (json_parse(result->body, &object, error) < 0 ||
         read_name(object, "account", account->name, sizeof account->name, error) < 0 ||
         read_name(object, "plan", account->plan, sizeof account->plan, error) < 0))
        return error_locate(error, -EPROTO, "in its answer");
    answer->status = result->status == 200 ? KEY_KNOWN : KEY_UNKNOWN;
    return 0;
}

static void on_fetched(void *context, const struct fetch_result *result)
{
    struct call *call = context;
    struct error error;

    if (read_answer(result, &call->answer, &error) < 0) {
        metric_count(METRIC_LOOKUPS_FAILED);
        log_warning_rarely("keys.lookup failed: %s", error.text);
    } else {
        metric_count(METRIC_LOOKUPS);
        lookup_cache_put(call->lookups->cache, &call->answer, call->asked_ms);
    }
    finish(call);
}

static struct call *start_call(struct lookups *lookups, const struct key_policy *keys,
                               const struct key_hash *hash)
{
    char hex[KEY_HASH_HEX_MAX];
    const struct header headers[] = {
        HEADER("Sluice-Key-SHA256", slice_of(key_hash_format(hash, hex))),
        HEADER("Accept", SLICE("application/json"))};
    struct error error;

    if (lookups->call_count == CALLS_MAX ||
        (keys->lookup_tls && !lookups->tls &&
         tls_client_create((struct slice){0}, &lookups->tls, &error) < 0))
        return NULL;

    struct call *call = malloc(sizeof *call);
    if (!call)
        return NULL;

    *call = (struct call){.lookups = lookups,
                          .asked_ms = reactor_now_ms(lookups->reactor),
                          .answer = {.hash = *hash, .status = KEY_UNCHECKED}};
    call->fetch = fetch_start(lookups->reactor,
                              &(struct fetch_request){.server = &keys->lookup_server,
                                                      .tls = keys->lookup_tls ? lookups->tls : NULL,
                                                      .method = SLICE("GET"),
                                                      .target = keys->lookup_target,
                                                      .headers = {headers, COUNT_OF(headers)},
                                                      .timeout_ms = TIMEOUT_MS,
                                                      .max_response_bytes = RESPONSE_MAX_BYTES,
                                                      .done = on_fetched,
                                                      .context = call});
    if (!call->fetch) {
        free(call);
        return NULL;
    }
    LIST_INSERT_HEAD(&lookups->calls, call, link);
    lookups->call_count++;
    return call;
}

bool lookups_ask(struct lookups *lookups, const struct key_policy *keys,
                 struct key_question *question)
{
    struct call *call;

    if (lookup_cache_get(lookups->cache, question, reactor_now_ms(lookups->reactor)))
        return true;
    LIST_FOREACH (call, &lookups->calls, link)
        if (memcmp(&call->answer.hash, &question->hash, sizeof question->hash) == 0)
            break;
    if (!call)
        call = start_call(lookups, keys, &question->hash);
    if (!call || !buffer_reserve(&call->waiting, sizeof(struct key_question *))) {
        metric_count(METRIC_LOOKUPS_SHED);
        question->status = KEY_UNCHECKED;
        return true;
    }
    buffer_append(&call->waiting,
                  (struct slice){(const char *)&question, sizeof(struct key_question *)});
    return false;
}
