#include "support/filter_rig.h"

#include <bpf/bpf.h>
#include <linux/pkt_cls.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BOOTED_AT_US (1763040000 * US_PER_S)

void rig_require_root(void)
{
    const char *ci = getenv("CI");

    if (geteuid() == 0)
        return;
    fputs("skipped: loading a BPF program needs root\n", stderr);
    exit(ci && strcmp(ci, "true") == 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int rig_set_up(void **state)
{
    static const uint16_t PORTS[] = {PACKET_PORT};
    static struct rig rig;
    struct error error;

    rig = (struct rig){.settings = {.ipv6_prefix = 64, .ports = PORTS, .port_count = 1},
                       .now_us = BOOTED_AT_US};
    if (kernel_open(&rig.settings, &rig.kernel, &error) < 0)
        fail_msg("%s", error.text);
    rig_advance(&rig, 5 * US_PER_S);
    *state = &rig;
    return 0;
}

int rig_tear_down(void **state)
{
    kernel_close(((struct rig *)*state)->kernel);
    return 0;
}

void rig_configure(struct rig *rig)
{
    struct error error;

    if (kernel_configure(rig->kernel, &rig->settings, &error) < 0)
        fail_msg("%s", error.text);
}

void rig_set_limit(struct rig *rig, enum kernel_limit limit, const char *rate, uint32_t burst)
{
    struct kernel_bucket *bucket = &rig->settings.limits[limit];
    struct error error;

    *bucket = (struct kernel_bucket){.state = KERNEL_BUCKET_SET, .burst = burst};
    assert_int_equal(rate_parse((struct slice){rate, strlen(rate)}, &bucket->rate, &error), 0);
    rig_configure(rig);
}

void rig_advance(struct rig *rig, int64_t span_us)
{
    rig->now_us += span_us;
    program_stop_clock(&rig->kernel->program, (rig->now_us - BOOTED_AT_US) * 1000, rig->now_us);
}

void rig_list(struct rig *rig, enum kernel_list list, const char *prefix, int64_t until_us)
{
    struct kernel_list_change change = {list, rig_prefix(prefix), until_us};
    struct error error;

    assert_int_equal(kernel_change_lists(rig->kernel, &change, 1, &error), 0);
}

struct prefix rig_prefix(const char *text)
{
    struct prefix prefix;
    struct error error;

    assert_int_equal(prefix_parse((struct slice){text, strlen(text)}, &prefix, &error), 0);
    return prefix;
}

struct address rig_address(const char *text)
{
    return rig_prefix(text).address;
}

int rig_run(const struct rig *rig, const struct packet *packet, int repeat)
{
    const struct program *program = &rig->kernel->program;
    struct __sk_buff merged = {.gso_segs = packet->segments, .gso_size = 1448};
    struct frame frame;

    packet_build(packet, &frame);
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame.bytes,
                .data_size_in = (uint32_t)frame.length, .repeat = repeat);

    if (packet->segments) {
        run.ctx_in = &merged;
        run.ctx_size_in = sizeof merged;
    }
    int result = bpf_prog_test_run_opts(rig->hook == XDP ? program->xdp : program->tc, &run);

    if (result < 0)
        return result;
    /* TC_ACT_UNSPEC is negative, so it is told from an errno by dropping the sign. */
    return (int)(run.retval & 0xff);
}

enum packet_outcome rig_judge(const struct rig *rig, const struct packet *packet)
{
    struct filter_counters before, after;
    enum packet_outcome outcome = OUTCOME_COUNT;

    program_read_counters(&rig->kernel->program, &before);
    int verdict = rig_run(rig, packet, 1);

    program_read_counters(&rig->kernel->program, &after);
    for (enum packet_outcome each = 0; each < OUTCOME_COUNT; each++) {
        bool only_reported = rig->settings.shadow && each >= OUTCOME_FIRST_DROP;
        uint64_t enforced = after.packets[each] - before.packets[each];
        uint64_t reported = after.would_drop[each] - before.would_drop[each];

        if (enforced + reported == 0)
            continue;
        assert_int_equal(outcome, OUTCOME_COUNT);
        assert_int_equal(only_reported ? reported : enforced, MAX(packet->segments, 1));
        assert_int_equal(only_reported ? enforced : reported, 0);
        outcome = each;
    }
    if (outcome >= OUTCOME_FIRST_DROP && !rig->settings.shadow)
        assert_int_equal(verdict, rig->hook == XDP ? XDP_DROP : TC_ACT_SHOT);
    else
        assert_int_equal(verdict, rig->hook == XDP ? XDP_PASS : TC_ACT_UNSPEC & 0xff);
    return outcome;
}

uint64_t rig_passes(const struct rig *rig, const char *source, uint8_t flags, int count)
{
    struct packet packet = {.source = rig_address(source), .flags = flags};
    struct rig tc = *rig;
    struct kernel_status before, after;

    /* Repeating under XDP waits for the kernel to patch its dispatcher. */
    tc.hook = TC;
    kernel_read_status(rig->kernel, &before);
    assert_true(rig_run(&tc, &packet, count) >= 0);
    kernel_read_status(rig->kernel, &after);
    return after.passed_total - before.passed_total;
}
