/* record OUTCOME CALLERS ROUTES: prints the nanoseconds of CPU that recording one verdict takes.
 *
 * The main thread's work of each second is done after every 100,000, as on a busy core, and is
 * included, like the loop that makes up the verdicts. The refusal log is on. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "control/monitor/activity.h"
#include "control/monitor/callers.h"
#include "control/monitor/refusal_log.h"
#include "control/monitor/shadow.h"
#include "support/verdicts.h"

enum { REQUESTS_A_SECOND = 100000, SECONDS = 20 };

static struct route routes[POLICY_ROUTES_MAX];
static char labels[POLICY_ROUTES_MAX][32];

static void record_second(struct activity *activity, struct verdict *verdict, uint32_t callers)
{
    static uint32_t step;
    const struct activity_records *records = activity_records(activity);
    uint32_t account[4] = {0};

    verdict->account = (struct slice){(const char *)account, sizeof account};
    for (int i = 0; i < REQUESTS_A_SECOND; i++) {
        /* Multiples of the golden ratio spread evenly, and scaling them needs no division. */
        uint64_t fraction = step += UINT32_C(2654435769);

        account[0] = (uint32_t)((fraction * callers) >> 32);
        memcpy(&verdict->client.bytes[12], account, sizeof *account);
        verdict->route = &routes[(fraction * verdict->policy->route_count) >> 32];
        activity_record(activity_recorder(activity, 0), verdict);
    }
    verdict->account = (struct slice){0};
    callers_advance(records->callers);
    shadow_advance(records->shadow, clock_wall_us());
    refusal_log_advance(records->refusal_log);
}

int main(int count, char **words)
{
    struct policy policy = {.routes = routes, .ipv6_prefix = 64, .refusal_log = "/dev/null"};
    struct reactor *reactor;
    struct activity *activity;
    struct error error;
    uint64_t callers;

    if (count != 4 || !slice_to_number(slice_of(words[2]), UINT32_MAX, &callers) ||
        !slice_to_number(slice_of(words[3]), POLICY_ROUTES_MAX, &policy.route_count))
        return 2;
    for (size_t i = 0; i < policy.route_count; i++) {
        snprintf(labels[i], sizeof labels[i], "POST /v1/links/%u", (unsigned)i);
        routes[i] = (struct route){.index = i, .label = slice_of(labels[i])};
    }
    if (reactor_create(&reactor, &error) < 0 ||
        activity_create(reactor, &policy, 1, &activity, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }

    struct verdict verdict = verdict_from(
        &policy, 0, strcmp(words[1], "refused") == 0 ? PROBLEM_OVER_LIMIT : PROBLEM_NONE);
    verdict.shadowed = strcmp(words[1], "shadowed") == 0 ? PROBLEM_OVER_LIMIT : PROBLEM_NONE;

    int64_t started_us = clock_read_us(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < SECONDS; i++) {
        record_second(activity, &verdict, (uint32_t)callers);
        uv_run(&reactor->loop, UV_RUN_NOWAIT);
    }
    printf("%.2f\n", (double)(clock_read_us(CLOCK_PROCESS_CPUTIME_ID) - started_us) * 1000 /
                         (SECONDS * REQUESTS_A_SECOND));
    activity_destroy(activity);
    reactor_destroy(reactor);
    return 0;
}
