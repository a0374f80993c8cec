/* The packet filter's entry points. Each parses in its own way, and all share should_drop(). */
#include <linux/pkt_cls.h>

#include "judge.h"
#include "parse.h"
#include "sources.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define VIEW_OF(context)                                                                           \
    ((struct view){(const void *)(long)(context)->data, (const void *)(long)(context)->data_end})

FILTER_INLINE struct trial trial_open(__u32 segments)
{
    struct trial trial = {.tally = array_at(&counters, 0),
                          .rules = &control.rules[control.active & 1],
                          .segments = segments};

    /* Or the compiler works it out again at each use. */
    OPAQUE(trial.rules);
    return trial;
}

FILTER_INLINE bool judge_and_count(struct trial *trial, enum shape shape)
{
    struct filter_counters *tally = trial->tally;

    trial->now_ns = control.clock.origin_ns + (__s64)bpf_jiffies64() * control.clock.tick_ns;
    trial->client_hash = filter_hash(&control.key, filter_client(trial->rules, trial->source), 0);

    enum packet_outcome outcome = judge(trial, shape);

    if (outcome < OUTCOME_FIRST_DROP) {
        tally->packets[outcome] += trial->segments;
        return false;
    }
    source_note_drop(trial, outcome);
    if (RARELY(trial->rules->shadow)) {
        tally->would_drop[outcome] += trial->segments;
        return false;
    }
    tally->packets[outcome] += trial->segments;
    return true;
}

FILTER_INLINE bool should_drop(struct trial *trial, enum shape shape)
{
    if (shape == SHAPE_OTHER || shape == SHAPE_RUNT) {
        trial->tally->packets[OUTCOME_UNJUDGED] += trial->segments;
        return false;
    }
    if (!filter_address_is_v4(trial->source))
        return judge_and_count(trial, shape);

    /* In this copy the compiler knows three quarters of the address, and folds them away. */
    trial->source = filter_address_v4((__u32)trial->source.low);
    return judge_and_count(trial, shape);
}

SEC("xdp")
int sluice_xdp(struct xdp_md *context)
{
    struct trial trial = trial_open(1);

    if (!trial.tally)
        return XDP_PASS;

    enum shape shape = parse_ethernet(VIEW_OF(context), trial.rules, &trial.source);

    return should_drop(&trial, shape) ? XDP_DROP : XDP_PASS;
}

/* TC runs after packets have been merged. Some drivers give only the size of the parts. */
FILTER_INLINE __u32 count_segments(const struct __sk_buff *packet)
{
    if (!packet->gso_size)
        return 1;
    return packet->gso_segs ? packet->gso_segs : packet->len / packet->gso_size + 1;
}

FILTER_INLINE enum shape parse_buffer(const struct __sk_buff *packet, bool has_ethernet,
                                      struct trial *trial)
{
    return has_ethernet
               ? parse_ethernet(VIEW_OF(packet), trial->rules, &trial->source)
               : parse_ip(VIEW_OF(packet), (__be16)packet->protocol, trial->rules, &trial->source);
}

FILTER_INLINE int classify(struct __sk_buff *packet, bool has_ethernet)
{
    struct trial trial = trial_open(count_segments(packet));

    if (!trial.tally)
        return TC_ACT_UNSPEC;

    enum shape shape = parse_buffer(packet, has_ethernet, &trial);

    /* Headers may lie beyond the part of the buffer that a program can see. */
    if (RARELY(shape >= SHAPE_RUNT)) {
        bool pulled = !bpf_skb_pull_data(packet, packet->len < HEADER_BYTES_MAX ? packet->len
                                                                                : HEADER_BYTES_MAX);

        shape = pulled ? parse_buffer(packet, has_ethernet, &trial) : SHAPE_ANONYMOUS;
    }
    /* Unlike TC_ACT_OK, this lets the filters after ours have their turn. */
    return should_drop(&trial, shape) ? TC_ACT_SHOT : TC_ACT_UNSPEC;
}

SEC("tc")
int sluice_tc(struct __sk_buff *packet)
{
    return classify(packet, true);
}

/* For links whose packets begin at the IP header, such as TUN and WireGuard. */
SEC("tc")
int sluice_tc_ip(struct __sk_buff *packet)
{
    return classify(packet, false);
}

/* Never attached: the daemon runs it to learn where jiffies stand. */
SEC("tc")
int sluice_clock(struct __sk_buff *packet __attribute__((unused)))
{
    sampled_jiffies = bpf_jiffies64();
    return 0;
}
