/* A loaded packet filter that is attached nowhere, with a clock that only the test moves. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "kernel/state.h"
#include "support/packet.h"

#define FILTER_TEST(test) cmocka_unit_test_setup_teardown(test, filter_set_up, filter_tear_down)

enum hook { XDP, TC };

struct filter {
    struct kernel *kernel;
    struct kernel_settings settings; /* change them, then call filter_configure() */
    enum hook hook;
    int64_t now_us; /* on the wall clock */
};

/* For main(). Without root, says so and exits: with a failure if CI=true. */
void filter_require_root(void);

/* Leaves a `struct filter` in `*state` that protects PACKET_PORT with the default limits. */
int filter_set_up(void **state);
int filter_tear_down(void **state);

void filter_configure(struct filter *filter);
void filter_set_limit(struct filter *filter, enum kernel_limit limit, const char *rate,
                      uint32_t burst);
void filter_advance(struct filter *filter, int64_t span_us);
void filter_list(struct filter *filter, enum kernel_list list, const char *prefix,
                 int64_t until_us);

struct address filter_address(const char *text);
struct prefix filter_prefix(const char *text);

/* Runs a packet through the program `repeat` times, and returns the last verdict as the hook
 * spells it, or a negative errno. Any thread. */
int filter_run(const struct filter *filter, const struct packet *packet, int repeat);

/* Runs a packet once and returns the outcome that it was counted under. Checks that there is just
 * one, and that the verdict agrees with it. */
enum packet_outcome filter_judge(const struct filter *filter, const struct packet *packet);

/* How many pass, of `count` plain packets with these TCP flags. */
uint64_t filter_passes(const struct filter *filter, const char *source, uint8_t flags, int count);
