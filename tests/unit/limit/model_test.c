/* Each algorithm against a naive model, under seeded requests, changes of rule and clock steps. */
#include <stdlib.h>

#include "support/store_suite.h"

enum { SEEDS = 60, STEPS = 1000 };

/* Every period divides 60 s, so a bucket's balance is whole in these parts of a token. */
#define PARTS (60 * US_PER_S)

struct model {
    struct limit_rule rule;
    int64_t now_us; /* the latest that the clock has shown */
    int64_t balance;
    size_t count;
    struct rolling_slot admitted[STEPS];
};

static uint32_t below(uint32_t bound)
{
    return (uint32_t)lrand48() % bound;
}

static struct limit_rule draw_rule(enum limit_kind kind, uint32_t period_s)
{
    uint32_t count = 1 + below(below(2) ? 5 : 200);

    return (struct limit_rule){
        kind, {count, period_s}, kind == LIMIT_BUCKET ? 1 + below(20) : count, 0};
}

static void advance(struct model *model, struct limit_rule rule, int64_t now_us)
{
    const struct limit_rule *former = &model->rule;

    model->balance +=
        MAX(now_us - model->now_us, 0) * former->rate.count * 60 / former->rate.period_s;
    if (model->balance >= MIN(former->size, rule.size) * PARTS)
        model->balance = rule.size * PARTS;
    model->now_us = MAX(model->now_us, now_us);
    model->rule = rule;
}

static uint32_t left_after(const struct model *model, int64_t since_us)
{
    uint32_t used = 0;

    for (size_t i = 0; i < model->count; i++)
        used += model->admitted[i].last_us > since_us ? model->admitted[i].count : 0;
    return model->rule.size - MIN(used, model->rule.size);
}

static void expect_remaining(const struct model *model, uint32_t remaining)
{
    int64_t period_us = model->rule.rate.period_s * US_PER_S;
    int64_t now_us = model->now_us;

    if (model->rule.kind == LIMIT_BUCKET)
        assert_int_equal(remaining, model->balance / PARTS);
    else if (model->rule.kind == LIMIT_FIXED)
        assert_int_equal(remaining, left_after(model, now_us - now_us % period_us - 1));
    else
        assert_in_range(remaining, left_after(model, now_us - period_us - period_us / 60),
                        left_after(model, now_us - period_us));
}

static uint32_t remaining_at(struct counter counter, const struct limit_rule *rule, int64_t at_us)
{
    counter_advance(&counter, rule, at_us);
    return counter_remaining(&counter, rule);
}

static void expect_true_waits(const struct counter *counter, const struct limit_check *check)
{
    int64_t ready_us = counter->stamp_us + check->standing.wait_us;

    assert_int_equal(remaining_at(*counter, &check->rule, counter_expiry_us(counter)),
                     check->rule.size);
    if (!check->lacked_room || check->cost > check->rule.size)
        return;
    assert_true(remaining_at(*counter, &check->rule, ready_us - 1) < check->cost);
    assert_true(remaining_at(*counter, &check->rule, ready_us) >= check->cost);
}

static void run(enum limit_kind kind, long seed)
{
    static const uint32_t periods_s[] = {1, 15, 60};
    struct counter counter;
    struct counter *pointer = &counter;
    int64_t now_us = RIG_EPOCH_US;

    srand48(seed);

    uint32_t period_s = periods_s[below(3)];
    struct limit_rule rule = draw_rule(kind, period_s);
    struct model model = {.rule = rule, .now_us = now_us, .balance = rule.size * PARTS};

    counter_start(&counter, &rule, now_us);
    for (int step = 0; step < STEPS; step++) {
        now_us += below(period_s * (below(20) ? 30000 : 1500000));
        if (below(100) == 0)
            now_us = model.now_us - below(period_s * 1000000);
        if (below(50) == 0)
            rule = draw_rule(kind, period_s);

        struct limit_check check = {.rule = rule, .cost = below(4)};
        bool passed = decision_make(DECISION_ENFORCE, &check, &pointer, 1, now_us);
        uint32_t before = check.standing.remaining + (passed ? check.cost : 0);

        advance(&model, rule, now_us);
        expect_remaining(&model, before);
        assert_int_equal(passed, before >= check.cost);
        expect_true_waits(&counter, &check);
        if (passed) {
            model.balance -= check.cost * PARTS;
            model.admitted[model.count++] = (struct rolling_slot){model.now_us, check.cost};
        }
    }
}

static void a_bucket_is_exact(void **state UNUSED)
{
    for (long seed = 0; seed < SEEDS; seed++)
        run(LIMIT_BUCKET, seed);
}

static void a_fixed_window_is_exact(void **state UNUSED)
{
    for (long seed = 0; seed < SEEDS; seed++)
        run(LIMIT_FIXED, seed);
}

static void a_rolling_window_is_never_early_and_at_most_a_sixtieth_late(void **state UNUSED)
{
    for (long seed = 0; seed < SEEDS; seed++)
        run(LIMIT_ROLLING, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_is_exact),
        cmocka_unit_test(a_fixed_window_is_exact),
        cmocka_unit_test(a_rolling_window_is_never_early_and_at_most_a_sixtieth_late),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
