/* Everything that the program keeps. All of it is allocated when the program loads. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "filter_lists.h"
#include "filter_tables.h"

#define READ_ONCE(place) (*(volatile typeof(place) *)&(place))

/* Hides where a value came from, so that the compiler keeps arithmetic as it is written. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* Being mappable also aligns an array's values to cache lines. */
#define SHARED_ARRAY(name, value_type, count)                                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, BPF_F_MMAPABLE);                                                         \
        __uint(max_entries, count);                                                                \
        __uint(key_size, sizeof(__u32));                                                           \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

/* NOLINTBEGIN(misc-definitions-in-headers): the program is one translation unit. */
SHARED_ARRAY(buckets, struct bucket_set, (BUCKET_TABLES * BUCKET_SETS));
SHARED_ARRAY(served, struct served_set, SERVED_SETS + 1);
SHARED_ARRAY(list_entries, struct list_entry, LIST_ENTRIES_MAX + 1);
SHARED_ARRAY(list_chains, struct list_chains, 1);

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct filter_counters);
} counters SEC(".maps");

/* Before Linux 6.0 the globals must together stay under 4 MiB. */
struct shared_bucket newcomers;
struct filter_control control;
struct list_screen screens[LIST_FAMILY_COUNT];
struct dropped_source sources[SOURCES];
__u8 served_hints[SERVED_SETS];
__u64 sampled_jiffies;
/* NOLINTEND(misc-definitions-in-headers) */

/* Starts a line on its way into the cache, so that several misses overlap. */
FILTER_INLINE void prefetch(const void *line)
{
    (void)*(const volatile __u64 *)line;
}

FILTER_INLINE void *array_at(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}
