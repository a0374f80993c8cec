#include "support/filter.h"

#include <bpf/bpf.h>
#include <linux/pkt_cls.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BOOTED_AT_US (1763040000 * US_PER_S)

void filter_require_root(void)
{
    const char *ci = getenv("CI");

    if (geteuid() == 0)
        return;
    fputs("skipped: loading a BPF program needs root\n", stderr);
    exit(ci && strcmp(ci, "true") == 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int filter_set_up(void **state)
{
    static const uint16_t PORTS[] = {PACKET_PORT};
    static struct filter filter;
    struct error error;

    filter = (struct filter){.settings = {.ipv6_prefix = 64, .ports = PORTS, .port_count = 1},
                             .now_us = BOOTED_AT_US};
    if (kernel_open(&filter.settings, &filter.kernel, &error) < 0)
        fail_msg("%s", error.text);
    filter_advance(&filter, 5 * US_PER_S);
    *state = &filter;
    return 0;
}

int filter_tear_down(void **state)
{
    kernel_close(((struct filter *)*state)->kernel);
    return 0;
}

void filter_configure(struct filter *filter)
{
    struct error error;

    if (kernel_configure(filter->kernel, &filter->settings, &error) < 0)
        fail_msg("%s", error.text);
}

void filter_set_limit(struct filter *filter, enum kernel_limit limit, const char *rate,
                      uint32_t burst)
{
    struct kernel_bucket *bucket = &filter->settings.limits[limit];
    struct error error;

    *bucket = (struct kernel_bucket){.state = KERNEL_BUCKET_SET, .burst = burst};
    assert_int_equal(rate_parse((struct slice){rate, strlen(rate)}, &bucket->rate, &error), 0);
    filter_configure(filter);
}

void filter_advance(struct filter *filter, int64_t span_us)
{
    filter->now_us += span_us;
    program_stop_clock(&filter->kernel->program, (filter->now_us - BOOTED_AT_US) * 1000,
                       filter->now_us);
}

void filter_list(struct filter *filter, enum kernel_list list, const char *prefix, int64_t until_us)
{
    struct kernel_list_change change = {list, filter_prefix(prefix), until_us};
    struct error error;

    assert_int_equal(kernel_change_lists(filter->kernel, &change, 1, &error), 0);
}

struct prefix filter_prefix(const char *text)
{
    struct prefix prefix;
    struct error error;

    assert_int_equal(prefix_parse((struct slice){text, strlen(text)}, &prefix, &error), 0);
    return prefix;
}

struct address filter_address(const char *text)
{
    return filter_prefix(text).address;
}

int filter_run(const struct filter *filter, const struct packet *packet, int repeat)
{
    const struct program *program = &filter->kernel->program;
    struct __sk_buff merged = {.gso_segs = packet->segments, .gso_size = 1448};
    struct frame frame;

    packet_build(packet, &frame);
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame.bytes,
                .data_size_in = (uint32_t)frame.length, .repeat = repeat);

    if (packet->segments) {
        run.ctx_in = &merged;
        run.ctx_size_in = sizeof merged;
    }
    int result = bpf_prog_test_run_opts(filter->hook == XDP ? program->xdp : program->tc, &run);

    if (result < 0)
        return result;
    /* TC_ACT_UNSPEC is negative, so it is told from an errno by dropping the sign. */
    return (int)(run.retval & 0xff);
}

enum packet_outcome filter_judge(const struct filter *filter, const struct packet *packet)
{
    struct filter_counters before, after;
    enum packet_outcome outcome = OUTCOME_COUNT;

    program_read_counters(&filter->kernel->program, &before);
    int verdict = filter_run(filter, packet, 1);

    program_read_counters(&filter->kernel->program, &after);
    for (enum packet_outcome each = 0; each < OUTCOME_COUNT; each++) {
        bool only_reported = filter->settings.shadow && each >= OUTCOME_FIRST_DROP;
        uint64_t enforced = after.packets[each] - before.packets[each];
        uint64_t reported = after.would_drop[each] - before.would_drop[each];

        if (enforced + reported == 0)
            continue;
        assert_int_equal(outcome, OUTCOME_COUNT);
        assert_int_equal(only_reported ? reported : enforced, MAX(packet->segments, 1));
        assert_int_equal(only_reported ? enforced : reported, 0);
        outcome = each;
    }
    if (outcome >= OUTCOME_FIRST_DROP && !filter->settings.shadow)
        assert_int_equal(verdict, filter->hook == XDP ? XDP_DROP : TC_ACT_SHOT);
    else
        assert_int_equal(verdict, filter->hook == XDP ? XDP_PASS : TC_ACT_UNSPEC & 0xff);
    return outcome;
}

uint64_t filter_passes(const struct filter *filter, const char *source, uint8_t flags, int count)
{
    struct packet packet = {.source = filter_address(source), .flags = flags};
    struct filter tc = *filter;
    struct kernel_status before, after;

    /* Repeating under XDP waits for the kernel to patch its dispatcher. */
    tc.hook = TC;
    kernel_read_status(filter->kernel, &before);
    assert_true(filter_run(&tc, &packet, count) >= 0);
    kernel_read_status(filter->kernel, &after);
    return after.passed_total - before.passed_total;
}
