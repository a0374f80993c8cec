/* Holds the Lua equal to daemon/limit/: after each batch, what Redis has stored and what each
 * request was told must be what the C gives when it takes the same requests one at a time. */
#include <stdlib.h>

#include "store/redis/counter_state.h"
#include "store/redis/redis.h"
#include "support/redis_server.h"
#include "support/store_suite.h"

enum { SEEDS = 60, ROUNDS = 120, COUNTERS = 6, RULES = 3, BATCH_MAX = 6, CHECKS_MAX = 4 };

struct request {
    struct limit_question question;
    struct counter_name names[CHECKS_MAX];
    struct limit_check checks[CHECKS_MAX];
    size_t counters[CHECKS_MAX];
    bool answered;
};

struct model {
    struct limit_rule rules[COUNTERS][RULES];
    struct counter stored[COUNTERS];
    bool exists[COUNTERS];
};

static const char *const limits[COUNTERS] = {"a", "b", "c", "d", "e", "f"};
static unsigned short random_state[3];
static _Atomic int64_t now_us;

static int64_t read_clock(void)
{
    return now_us;
}

static uint32_t below(uint64_t bound)
{
    return (uint32_t)((uint32_t)jrand48(random_state) % bound);
}

#define ONE_OF(type, ...) ((type[]){__VA_ARGS__}[below(COUNT_OF(((type[]){__VA_ARGS__})))])

static uint32_t any_count(void)
{
    return ONE_OF(uint32_t, 1, 4, 1 + below(20), 1 + below(300), 1000000000, RATE_COUNT_MAX,
                  1 + below(RATE_COUNT_MAX));
}

static struct limit_rule any_rule(enum limit_kind kind)
{
    struct limit_rule rule = {kind, .rate.count = any_count()};

    rule.rate.period_s = ONE_OF(uint32_t, 1, 7, 60, 75, 86400, 30 * 86400, RATE_PERIOD_MAX_S,
                                1 + below(RATE_PERIOD_MAX_S));
    if (kind == LIMIT_FIXED && below(3) == 0)
        rule.rate.period_s = RATE_MONTH;
    rule.size = kind == LIMIT_BUCKET ? any_count() : rule.rate.count;
    if (kind == LIMIT_BUCKET && below(4) == 0 && rule.size < RATE_COUNT_MAX - 9)
        rule.reserve = below(9);
    return rule;
}

static void invent(struct request *request, const struct model *model)
{
    *request = (struct request){
        .question = {below(5) ? DECISION_ENFORCE
                              : ONE_OF(enum decision_mode, DECISION_PEEK, DECISION_FORCE),
                     1 + below(CHECKS_MAX), request->names, request->checks, .done = NULL}};
    for (size_t i = 0; i < request->question.count; i++) {
        size_t counter = request->counters[i] = below(COUNTERS);
        struct limit_rule rule = model->rules[counter][below(12) ? 0 : below(RULES)];

        request->names[i] = name_for_account(limits[counter], "acme");
        request->checks[i] = (struct limit_check){
            rule, ONE_OF(uint32_t, 0, 1, 1, 1, 1, 2, 1 + below(rule.size), 1 + rule.size / 70),
            .shadow = below(8) == 0, .count_refused = below(6) == 0, .room_only = below(10) == 0};
    }
}

/* An answer may be handled just before the loop sleeps. */
static uv_loop_t *waiting_loop;

static void on_answer(struct limit_question *question)
{
    CONTAINER_OF(question, struct request, question)->answered = true;
    uv_stop(waiting_loop);
}

static void ask_together(struct store_rig *rig, struct request *requests, size_t count)
{
    waiting_loop = &rig->reactor->loop;

    /* A repeated refusal would not reach the script. */
    ((struct redis_store *)rig->store->state)->resets++;
    for (size_t i = 0; i < count; i++) {
        requests[i].question.done = on_answer;
        assert_false(store_decide(rig->session, &requests[i].question));
    }
    for (size_t i = 0; i < count; i++)
        while (!requests[i].answered)
            uv_run(&rig->reactor->loop, UV_RUN_ONCE);
}

/* `live` are the counters as this batch has them so far. */
static void expect_answer(const struct request *request, struct model *model, struct model *live)
{
    const struct limit_question *question = &request->question;
    struct limit_check checks[CHECKS_MAX];
    struct counter *counters[CHECKS_MAX];
    struct model peeked = *live, *used = question->mode == DECISION_PEEK ? &peeked : live;

    for (size_t i = 0; i < question->count; i++) {
        size_t at = request->counters[i];

        checks[i] = request->checks[i];
        counters[i] = &used->stored[at];
        if (!used->exists[at])
            counter_start(counters[i], &checks[i].rule, now_us);
        used->exists[at] = true;
    }
    bool passes = decision_make(question->mode, checks, counters, question->count, now_us);

    assert_int_equal(question->outcome, passes ? OUTCOME_PASSED : OUTCOME_REFUSED);
    for (size_t i = 0; i < question->count; i++) {
        const struct limit_standing *told = &request->checks[i].standing;

        assert_int_equal(told->remaining, checks[i].standing.remaining);
        assert_int_equal(told->wait_us, checks[i].standing.wait_us);
        assert_int_equal(told->full_us, checks[i].standing.full_us);
    }
    for (size_t at = 0; at < COUNTERS; at++) {
        if (live->exists[at] && live->stored[at].changed) {
            model->stored[at] = live->stored[at];
            model->stored[at].changed = false;
            model->exists[at] = true;
        }
    }
}

static void assert_same_counter(const struct counter *found, const struct counter *expected)
{
    assert_int_equal(found->stamp_us, expected->stamp_us);
    if (expected->kind == LIMIT_BUCKET) {
        assert_memory_equal(&found->bucket, &expected->bucket, sizeof found->bucket);
    } else if (expected->kind == LIMIT_FIXED) {
        assert_memory_equal(&found->fixed, &expected->fixed, sizeof found->fixed);
    } else {
        assert_int_equal(found->rolling.period_s, expected->rolling.period_s);
        assert_int_equal(found->rolling.length, expected->rolling.length);
        for (size_t i = 0; i < found->rolling.length; i++) {
            assert_int_equal(found->rolling.slots[i].last_us, expected->rolling.slots[i].last_us);
            assert_int_equal(found->rolling.slots[i].count, expected->rolling.slots[i].count);
        }
    }
}

/* Redis ends keys by the real clock, so each key's life is checked and then made endless. */
static void expect_stored(const struct model *model, size_t at)
{
    enum limit_kind kind = model->rules[at][0].kind;
    char key[] = "sluice:c:?a:?:{acme}";
    struct counter found;

    key[9] = " bfr"[kind];
    key[12] = limits[at][0];

    int64_t life_ms = reply_integer(redis_server_call("PTTL %s", key));

    if (life_ms >= 0) {
        int64_t needed_ms = (counter_expiry_us(&model->stored[at]) - now_us) / US_PER_MS;

        assert_in_range(life_ms, MAX(needed_ms, 0), needed_ms + 60000);
        redis_server_call("PERSIST %s", key);
    }
    struct slice state = reply_text(redis_server_call("GET %s", key));

    assert_int_equal(state.length > 0, model->exists[at]);
    if (model->exists[at]) {
        assert_int_equal(counter_state_read(&state, kind, &found), STATE_PRESENT);
        assert_same_counter(&found, &model->stored[at]);
    }
}

static void move_clock(const struct model *model, bool gently)
{
    int64_t period_us = MIN(model->rules[2][0].rate.period_s, RATE_PERIOD_MAX_S) * US_PER_S;

    if (gently)
        now_us += period_us / 70;
    else
        now_us += ONE_OF(int64_t, 0, 1, below(1000), below(US_PER_S), below(90 * US_PER_S),
                         -(int64_t)below(60 * US_PER_S), -700 * US_PER_S, period_us / 61,
                         below(40 * 86400) * US_PER_S, below(8) ? 1 : 366 * 86400 * US_PER_S);
}

static void open_on_redis(struct store_rig *rig)
{
    redis_server_prepare(&rig->options);
    rig->options.clock_us = read_clock;
    now_us = RIG_EPOCH_US;
    rig_open(rig);
}

static void the_script_decides_and_stores_as_the_c_does(void **state)
{
    open_on_redis(*state);
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct model model = {0};

        memcpy(random_state, (unsigned short[]){1, 2, (unsigned short)seed}, sizeof random_state);
        redis_server_call("FLUSHALL");
        now_us = RIG_EPOCH_US + below(UINT32_MAX) * US_PER_S / 2;
        for (size_t i = 0; i < COUNTERS * RULES; i++)
            model.rules[i % COUNTERS][i / COUNTERS] = any_rule(LIMIT_BUCKET + i % 3);
        for (unsigned round = 0; round < ROUNDS; round++) {
            struct request requests[BATCH_MAX];
            struct model live = model;
            size_t count = 1 + below(BATCH_MAX);

            move_clock(&model, seed % 4 == 0);
            for (size_t i = 0; i < count; i++)
                invent(&requests[i], &model);
            ask_together(*state, requests, count);
            for (size_t i = 0; i < count; i++)
                expect_answer(&requests[i], &model, &live);
            for (size_t at = 0; at < COUNTERS; at++)
                expect_stored(&model, at);
        }
    }
}

static void ask_once(struct request *request, struct counter_name name, struct limit_rule rule)
{
    *request = (struct request){
        .question = {DECISION_ENFORCE, 1, request->names, request->checks, .done = NULL},
        .names = {name},
        .checks = {{rule, .cost = 1}}};
}

static void months_end_on_the_first_in_leap_and_century_years(void **state)
{
    struct model model = {.rules[1][0] = rule_of(LIMIT_FIXED, "1/month", 0)};
    struct request request;

    open_on_redis(*state);
    for (int month = 0; month < 12 * 105; month++) {
        struct model live = model;

        now_us = timegm(&(struct tm){.tm_year = 99, .tm_mon = month + 1, .tm_mday = 1}) * US_PER_S -
                 month % 2;
        ask_once(&request, name_for_account("b", "acme"), model.rules[1][0]);
        request.counters[0] = 1;
        ask_together(*state, &request, 1);
        expect_answer(&request, &model, &live);
        expect_stored(&model, 1);
    }
}

static void one_bad_key_spoils_no_other_request_in_its_batch(void **state)
{
    static const char *const accounts[] = {"good", "list", "junk", "new", "good"};
    struct limit_rule rule = rule_of(LIMIT_BUCKET, "5/h", 5);
    struct request requests[COUNT_OF(accounts)];

    open_on_redis(*state);
    redis_server_call("RPUSH sluice:c:ba:a:{list} x");
    redis_server_call("SET sluice:c:ba:a:{junk} %s", "\001 thirty-three bytes of nonsense.");
    for (size_t i = 0; i < COUNT_OF(accounts); i++)
        ask_once(&requests[i], name_for_account("a", accounts[i]), rule);
    ask_together(*state, requests, COUNT_OF(requests));
    for (size_t i = 0; i < COUNT_OF(accounts); i++)
        assert_int_equal(requests[i].question.outcome,
                         i == 1 || i == 2 ? OUTCOME_UNAVAILABLE : OUTCOME_PASSED);
    assert_int_equal(rig_remaining(*state, name_for_account("a", "good"), rule), 3);
    assert_int_equal(reply_integer(redis_server_call("LLEN sluice:c:ba:a:{list}")), 1);
    assert_non_null(strstr(rig_health(*state).warning, "sluice:c:ba:a:{junk}"));
}

static void more_requests_than_fit_one_call_are_all_decided(void **state)
{
    enum { MANY = 3000, SUBJECTS = 600 };
    static struct request requests[MANY];
    static struct address addresses[SUBJECTS];
    unsigned passed = 0;

    open_on_redis(*state);
    for (uint32_t i = 0; i < MANY; i++) {
        addresses[i % SUBJECTS] = address_numbered(i % SUBJECTS);
        ask_once(&requests[i], name_for_address("a", &addresses[i < 2000 ? i % SUBJECTS : 0]),
                 rule_of(LIMIT_ROLLING, "2/min", 0));
    }
    ask_together(*state, requests, MANY);
    for (size_t i = 0; i < MANY; i++)
        passed += requests[i].question.outcome == OUTCOME_PASSED;
    assert_int_equal(passed, 2 * SUBJECTS);
}

/* This node believes that it is a year earlier, and then a year later, than Redis does. */
static void decisions_go_by_rediss_clock_and_not_the_nodes(void **state)
{
    struct store_rig *rig = *state;
    unsigned passed = 0;

    redis_server_prepare(&rig->options);
    rig->options.clock_us = NULL;
    rig_open(rig);
    for (int i = 0; i < 10; i++) {
        rig->store->clock_offset_us = (i % 2 ? 1 : -1) * RATE_PERIOD_MAX_S * US_PER_S;
        passed += rig_spend(rig, name_for_account("a", "acme"), rule_of(LIMIT_BUCKET, "1/h", 4), 1);
    }
    assert_int_equal(passed, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLOSED_STORE_TEST(the_script_decides_and_stores_as_the_c_does),
        CLOSED_STORE_TEST(months_end_on_the_first_in_leap_and_century_years),
        CLOSED_STORE_TEST(one_bad_key_spoils_no_other_request_in_its_batch),
        CLOSED_STORE_TEST(more_requests_than_fit_one_call_are_all_decided),
        CLOSED_STORE_TEST(decisions_go_by_rediss_clock_and_not_the_nodes),
    };

    redis_server_start();

    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    redis_server_stop();
    return failures != 0;
}
