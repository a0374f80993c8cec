/* The usual XDP rate limiter, a bare drop, and a driver that gives each packet another source.
 *
 * The peer does less than Sluice: it has no allows, VLANs, extension headers or refunds, and it
 * takes no lock, so it is not exact across CPUs. Its keys are as short as they can be. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define NS_PER_S 1000000000ULL
#define INLINE static inline __attribute__((always_inline))

#define MAP(name, kind, key_type, value_type, count, flags)                                        \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(map_flags, flags);                                                                  \
        __uint(max_entries, count);                                                                \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

struct bucket {
    __u64 nano_tokens;
    __u64 stamp_ns;
};

struct prefix_key {
    __u32 bits;
    __be32 address;
};

/* As many buckets as one of Sluice's tables has. */
MAP(buckets_v4, BPF_MAP_TYPE_LRU_HASH, __u32, struct bucket, 262144, 0);
MAP(buckets_v6, BPF_MAP_TYPE_LRU_HASH, __u64, struct bucket, 262144, 0);
MAP(network_buckets, BPF_MAP_TYPE_LRU_HASH, __u32, struct bucket, 262144, 0);
MAP(served, BPF_MAP_TYPE_HASH, __u32, __u64, 65536, 0);
MAP(bans_v4, BPF_MAP_TYPE_HASH, __u32, __u64, 1024, 0);
MAP(bans_v6, BPF_MAP_TYPE_HASH, __u64, __u64, 1024, 0);
MAP(banned_prefixes, BPF_MAP_TYPE_LPM_TRIE, struct prefix_key, __u64, 200000, BPF_F_NO_PREALLOC);
MAP(verdicts, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, XDP_PASS + 1, 0);
MAP(contender, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);

const volatile bool bans_are_prefixes;
const volatile __u64 address_per_s = 1, address_burst = 1;
const volatile __u64 network_per_s, network_burst; /* for newcomers, if it is set */
const volatile __u32 source_at, source_mask;
__u32 packets;

char LICENSE[] SEC("license") = "Dual MIT/GPL";

INLINE __u32 charge(void *buckets, const void *key, __u64 per_s, __u64 burst, __u64 now_ns)
{
    struct bucket *bucket = bpf_map_lookup_elem(buckets, key);

    if (!bucket) {
        struct bucket fresh = {(burst - 1) * NS_PER_S, now_ns};

        bpf_map_update_elem(buckets, key, &fresh, BPF_ANY);
        return XDP_PASS;
    }
    __u64 tokens = bucket->nano_tokens + (now_ns - bucket->stamp_ns) * per_s;

    if (tokens < NS_PER_S)
        return XDP_DROP;
    if (tokens > burst * NS_PER_S)
        tokens = burst * NS_PER_S;
    *bucket = (struct bucket){tokens - NS_PER_S, now_ns};
    return XDP_PASS;
}

INLINE __u32 charge_v4(__be32 address)
{
    __u64 now_ns = bpf_ktime_get_ns();
    __u32 verdict = charge(&buckets_v4, &address, address_per_s, address_burst, now_ns);

    if (!network_per_s || verdict == XDP_DROP)
        return verdict;

    const __u64 *served_until_ns = bpf_map_lookup_elem(&served, &address);
    __be32 network = address & bpf_htonl(0xffffff00);

    if (served_until_ns && *served_until_ns > now_ns)
        return XDP_PASS;
    return charge(&network_buckets, &network, network_per_s, network_burst, now_ns);
}

INLINE bool is_protected(const struct tcphdr *tcp, const void *end)
{
    return (const void *)(tcp + 1) <= end && tcp->dest == bpf_htons(443);
}

INLINE __u32 judge(const struct ethhdr *ethernet, const void *end)
{
    const struct iphdr *v4 = (const void *)(ethernet + 1);
    const struct ipv6hdr *v6 = (const void *)(ethernet + 1);

    if ((const void *)(v6 + 1) > end)
        return XDP_PASS;
    if (ethernet->h_proto == bpf_htons(ETH_P_IP) && v4->protocol == IPPROTO_TCP &&
        is_protected((const void *)v4 + v4->ihl * 4L, end)) {
        struct prefix_key key = {32, v4->saddr};

        if (bans_are_prefixes ? bpf_map_lookup_elem(&banned_prefixes, &key)
                              : bpf_map_lookup_elem(&bans_v4, &key.address))
            return XDP_DROP;
        return charge_v4(key.address);
    }
    if (ethernet->h_proto == bpf_htons(ETH_P_IPV6) && v6->nexthdr == IPPROTO_TCP &&
        is_protected((const void *)(v6 + 1), end)) {
        __u64 key = *(const __u64 *)&v6->saddr;

        if (bpf_map_lookup_elem(&bans_v6, &key))
            return XDP_DROP;
        return charge(&buckets_v6, &key, address_per_s, address_burst, bpf_ktime_get_ns());
    }
    return XDP_PASS;
}

SEC("xdp.frags")
int usual(struct xdp_md *context)
{
    __u32 verdict = judge((const void *)(long)context->data, (const void *)(long)context->data_end);
    __u64 *count = bpf_map_lookup_elem(&verdicts, &verdict);

    if (count)
        ++*count;
    return (int)verdict;
}

SEC("xdp.frags")
int bare_drop(struct xdp_md *context __attribute__((unused)))
{
    return XDP_DROP;
}

/* The sources take turns, and are spread over the whole address space. */
SEC("xdp.frags")
int drive(struct xdp_md *context)
{
    __be32 *source = (void *)(long)context->data + source_at;

    if ((void *)(source + 1) > (void *)(long)context->data_end)
        return XDP_ABORTED;
    *source = bpf_htonl(((packets++ & source_mask) + 1) * 2654435761U);
    bpf_tail_call(context, &contender, 0);
    return XDP_ABORTED;
}
