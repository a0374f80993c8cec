#include "support/gate_site.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/reactor.h"
#include "store/backend.h"
#include "support/configuration.h"

struct site site;

static char folder[64];
static struct reactor *reactor;
static struct gate_memory *memory;
static _Atomic int64_t now_us;

static struct {
    struct store_backend backend;
    bool enabled, knows_keys, fails;
    enum decision_outcome outcome;
    struct limit_question *limits;
    struct key_question *key, *look_up;
} distant;

/* All that a request points to, on the heap, so that a use after its end is caught. */
struct sent_request {
    struct header headers[8];
    struct key_hash key;
    size_t times_decided;
    size_t used;
    char text[2048];
};

static struct error last_error;

static void require(int result)
{
    if (result < 0)
        fail_msg("%s", last_error.text);
}

static int64_t read_clock_us(void)
{
    return now_us;
}

void site_set_time(double seconds)
{
    now_us = SITE_EPOCH_S * US_PER_S + llround(seconds * US_PER_S);
}

static void observe(void *context UNUSED, const struct verdict *verdict UNUSED)
{
    site.observed++;
}

static bool look_up(void *context UNUSED, const struct policy *policy UNUSED,
                    struct key_question *question)
{
    site.look_ups++;
    question->status = site.look_up_status;
    question->account = (struct account){"found", "pro"};
    distant.look_up = distant.enabled ? question : NULL;
    return !distant.enabled;
}

static void open_gate(void)
{
    struct store_options options = {.state_dir = folder,
                                    .max_counters = 10000,
                                    .inherited_counters = -1,
                                    .clock_us = read_clock_us};

    site_set_time(0);
    snprintf(folder, sizeof folder, "/tmp/sluice-gate-XXXXXX");
    assert_non_null(mkdtemp(folder));
    require(reactor_create(&reactor, &last_error));
    require(store_open(&options, &site.store, &last_error));
    require(store_start(site.store, &last_error));
    require(store_session_open(site.store, reactor, &site.session, &last_error));
    memory = gate_memory_create();
    site.gate = gate_create(site.policy, memory, site.session,
                            &(struct gate_hooks){.look_up = look_up, .observe = observe});
    assert_true(memory && site.gate);
}

void site_open(const char *fields)
{
    site.policy = configuration_of(fields);
    open_gate();
}

void site_open_example(const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "examples/%s.json", name);
    require(policy_load(&(struct policy_source){.path = path}, &site.policy, &last_error));
    open_gate();
}

void site_reload(const char *fields)
{
    policy_release(site.policy);
    site.policy = configuration_of(fields);
    gate_set_policy(site.gate, site.policy);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

int site_close(void **state UNUSED)
{
    if (site.gate) {
        while (site_deliver())
            continue;
        store_session_close(site.session);
        gate_destroy(site.gate);
        gate_memory_destroy(memory);
        reactor_destroy(reactor);
        store_close(site.store);
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    }
    policy_release(site.policy);
    site = (struct site){0};
    distant.enabled = distant.fails = false;
    return 0;
}

void site_add_key(const char *key, const char *account, const char *plan)
{
    struct key_hash hash = key_hash_of(slice_of(key));
    struct account_record record = {account, plan, &hash, 1};

    require(store_put_accounts(site.store, &record, 1, NULL, &last_error));
}

void site_revoke_key(const char *key)
{
    struct key_hash hash = key_hash_of(slice_of(key));

    require(store_revoke_key(site.store, &hash, &last_error));
}

void site_put_access(enum access_list list, const char *prefix, int64_t for_s)
{
    struct access_entry entry = {.list = list,
                                 .since_us = now_us,
                                 .until_us = for_s ? now_us + for_s * US_PER_S : STORE_FOREVER,
                                 .reason = ""};

    require(prefix_parse(slice_of(prefix), &entry.prefix, &last_error));
    require(store_put_access(site.store, &entry, 1, NULL, &last_error));
}

void site_override(enum override_scope scope, const char *target, const char *limit,
                   const char *rate, uint32_t burst)
{
    struct override override = {
        scope, slice_of(target), slice_of(limit), {.burst = burst, .until_us = STORE_FOREVER}};

    if (rate)
        require(rate_parse(slice_of(rate), &override.values.rate, &last_error));
    require(store_put_override(site.store, &override, &last_error));
}

static bool decide_later(struct store_session *session UNUSED, struct limit_question *question)
{
    assert_null(distant.limits);
    distant.limits = question;
    return false;
}

static bool identify_if_known(struct store_session *session, struct key_question *question)
{
    return distant.knows_keys && embedded_backend.identify(session, question);
}

static bool identify_later(struct store_session *session, struct key_question *question)
{
    distant.key = identify_if_known(session, question) ? NULL : question;
    return !distant.key;
}

void site_make_store_distant(bool knows_keys)
{
    distant.knows_keys = knows_keys;
    if (distant.enabled)
        return;
    distant.enabled = true;
    distant.backend = embedded_backend;
    distant.backend.decide = decide_later;
    distant.backend.identify = identify_later;
    distant.backend.identify_from_memory = identify_if_known;
    site.store->backend = &distant.backend;
}

void site_fail_store(enum decision_outcome outcome)
{
    distant.fails = true;
    distant.outcome = outcome;
}

bool site_deliver(void)
{
    struct limit_question *limits = distant.limits;
    struct key_question *key = distant.key, *looked_up = distant.look_up;

    distant.limits = NULL;
    distant.key = distant.look_up = NULL;
    site.round_trips += limits || key;
    if (limits) {
        if (distant.fails)
            limits->outcome = distant.outcome;
        else
            embedded_backend.decide(site.session, limits);
        limits->done(limits);
    } else if (key) {
        if (distant.fails)
            key->status = KEY_UNCHECKED;
        else
            embedded_backend.identify(site.session, key);
        key->done(key);
    } else if (looked_up) {
        looked_up->done(looked_up);
    }
    return limits || key || looked_up;
}

struct header site_header(const char *line)
{
    struct slice value = slice_of(line);
    struct slice name = slice_cut(&value, ':');

    return (struct header){name, slice_trim(value), header_identify(name)};
}

static const char *keep(struct sent_request *sent, const char *start, const char *rest)
{
    char *text = sent->text + sent->used;

    sent->used += 1 + (size_t)snprintf(text, sizeof sent->text - sent->used, "%s%s", start, rest);
    assert_true(sent->used < sizeof sent->text);
    return text;
}

static void count_decision(struct inquiry *inquiry)
{
    ((struct sent_request *)inquiry->owner)->times_decided++;
}

struct inquiry *site_begin(const struct probe *probe)
{
    struct sent_request *sent = calloc(1, sizeof *sent);
    struct inquiry *inquiry = gate_begin(site.gate);
    struct gate_request *request = &inquiry->request;
    const char *from = probe->from ? probe->from : SITE_CLIENT;
    size_t count = 0;

    for (; count < COUNT_OF(probe->headers) && probe->headers[count]; count++)
        sent->headers[count] = site_header(keep(sent, "", probe->headers[count]));
    if (probe->key && !probe->dry_run)
        sent->headers[count++] = site_header(keep(sent, "Authorization: Bearer ", probe->key));
    sent->key = key_hash_of(slice_of(probe->key));
    *request = (struct gate_request){
        .target = slice_of(keep(sent, "", probe->line)),
        .host = slice_of(keep(sent, "", probe->host ? probe->host : "short.example")),
        .headers = {sent->headers, count},
        .peer_is_unix = strcmp(from, "unix") == 0,
        .secure = probe->secure,
        .has_body = probe->has_body,
        .decide = probe->decide,
        .dry_run = probe->dry_run,
        .key = probe->key && probe->dry_run ? &sent->key : NULL,
    };
    request->method = slice_cut(&request->target, ' ');
    assert_true(request->peer_is_unix || address_parse(slice_of(from), &request->peer));
    inquiry->decided = count_decision;
    inquiry->owner = sent;
    return inquiry;
}

size_t site_times_decided(const struct inquiry *inquiry)
{
    return ((const struct sent_request *)inquiry->owner)->times_decided;
}

void site_end(struct inquiry *inquiry)
{
    void *sent = inquiry->owner;

    gate_end(inquiry);
    free(sent);
}

static void hide_id(char *text, const char *id)
{
    for (char *found; (found = strstr(text, id));) {
        memmove(found + 2, found + REQUEST_ID_LENGTH, strlen(found + REQUEST_ID_LENGTH) + 1);
        found[0] = 'I';
        found[1] = 'D';
    }
}

static void print_headers(struct header_list list, const char *id, char *text, size_t size)
{
    for (size_t i = 0, used = 0; i < list.count; i++) {
        used += (size_t)snprintf(text + used, size - used, "%.*s: %.*s\n",
                                 SLICE_PRINT(list.items[i].name), SLICE_PRINT(list.items[i].value));
        assert_true(used < size);
    }
    hide_id(text, id);
}

struct answer site_read(const struct inquiry *inquiry)
{
    const struct verdict *verdict = &inquiry->verdict;
    struct answer answer = {.status = verdict->status,
                            .problem = verdict->problem,
                            .shadowed = verdict->shadowed,
                            .closes = verdict->closes,
                            .retry_after_s = verdict->retry_after_s};
    char *id = answer.request_id;

    assert_int_equal(verdict->request_id.length, REQUEST_ID_LENGTH);
    memcpy(id, verdict->request_id.data, REQUEST_ID_LENGTH);
    if (verdict->refuser)
        assert_true(slice_to_string(verdict->refuser->name, answer.refuser, sizeof answer.refuser));
    address_format(&verdict->client, answer.client);
    print_headers(verdict->response_headers, id, answer.headers, sizeof answer.headers);
    print_headers(verdict->upstream_headers, id, answer.upstream_headers,
                  sizeof answer.upstream_headers);
    assert_true(slice_to_string(verdict->body, answer.body, sizeof answer.body));
    hide_id(answer.body, id);
    return answer;
}

struct answer site_ask(const struct probe *probe)
{
    struct inquiry *inquiry = site_begin(probe);
    unsigned status = probe->upstream_status ? probe->upstream_status : 200;
    struct header header = site_header(probe->upstream_header);
    bool ready = gate_ask(inquiry);

    while (site_deliver())
        continue;
    assert_int_equal(site_times_decided(inquiry), !ready);
    if (inquiry->verdict.problem == PROBLEM_NONE && probe->failure != PROBLEM_NONE)
        gate_fail(inquiry, probe->failure);
    else if (inquiry->verdict.problem == PROBLEM_NONE && !probe->decide && !probe->dry_run)
        gate_hear_response(inquiry, status, (struct header_list){&header, header.name.length > 0});

    struct answer answer = site_read(inquiry);
    site_end(inquiry);
    site_deliver();
    if (answer.problem == PROBLEM_NONE)
        answer.status = status;
    return answer;
}

size_t site_count_passes(size_t tries, const struct probe *probe)
{
    size_t passes = 0;

    for (size_t i = 0; i < tries; i++)
        passes += site_ask(probe).problem == PROBLEM_NONE;
    return passes;
}

const char *site_value(const char *headers, const char *name)
{
    static char value[512];

    for (struct slice lines = slice_of(headers); lines.length;) {
        struct slice line = slice_cut(&lines, '\n');

        if (slice_equal(slice_cut(&line, ':'), slice_of(name))) {
            assert_true(slice_to_string(slice_trim(line), value, sizeof value));
            return value;
        }
    }
    return "(none)";
}
