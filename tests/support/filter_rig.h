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

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

enum hook { XDP, TC };

struct rig {
    struct kernel *kernel;
    struct kernel_settings settings; /* change them, then call rig_configure() */
    enum hook hook;
    int64_t now_us; /* on the wall clock */
};

/* For main(). Without root, says so and exits: with a failure if CI=true. */
void rig_require_root(void);

/* Leaves a `struct rig` in `*state` that protects PACKET_PORT with the default limits. */
int rig_set_up(void **state);
int rig_tear_down(void **state);

void rig_configure(struct rig *rig);
void rig_set_limit(struct rig *rig, enum kernel_limit limit, const char *rate, uint32_t burst);
void rig_advance(struct rig *rig, int64_t span_us);
void rig_list(struct rig *rig, enum kernel_list list, const char *prefix, int64_t until_us);

struct address rig_address(const char *text);
struct prefix rig_prefix(const char *text);

/* Runs a packet through the program `repeat` times, and returns the last verdict as the hook
 * spells it, or a negative errno. Any thread. */
int rig_run(const struct rig *rig, const struct packet *packet, int repeat);

/* Runs a packet once and returns the outcome that it was counted under. Checks that there is just
 * one, and that the verdict agrees with it. */
enum packet_outcome rig_judge(const struct rig *rig, const struct packet *packet);

/* How many pass, of `count` plain packets with these TCP flags. */
uint64_t rig_passes(const struct rig *rig, const char *source, uint8_t flags, int count);
