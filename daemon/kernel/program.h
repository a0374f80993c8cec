/* The loaded BPF program: its entry points, its memory mapped into ours, and its clock. */
#pragma once

#include <stdatomic.h>

#include "base/address.h"
#include "filter_lists.h"
#include "filter_tables.h"

/* For words that the program, or another thread, reads or writes at the same time. */
#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

struct program {
    struct filter_bpf *skeleton;
    int xdp, tc, tc_ip; /* descriptors of the entry points */
    int served_table;   /* and of the map behind `served` */
    int64_t tick_ns;
    uint64_t memory_bytes;

    struct filter_control *control;
    struct shared_bucket *newcomers;
    struct bucket_set *buckets;
    struct served_set *served;
    uint8_t *served_hints;
    struct dropped_source *sources;
    struct list_screen *screens;
    struct list_chains *list_chains;
    struct list_entry *list_entries;
};

/* `program` is all zeros, and needs program_close() even after a failure. */
int program_load(struct program *program, struct error *error);
void program_close(struct program *program);

/* Loses every bucket and served address, so it is for a program that is not yet attached. */
void program_set_key(struct program *program, const struct filter_hash_key *key);

/* Whether this kernel asks for CAP_BPF even to use what is already loaded. */
bool program_needs_cap_bpf(void);

/* The sum over all CPUs. */
void program_read_counters(const struct program *program, struct filter_counters *total);

/* The time as the program sees it, to within a tick. */
int64_t program_now_ns(const struct program *program);
int64_t program_wall_us(const struct program *program);

/* Follows steps of the wall clock, and any drift of jiffies. */
int program_set_clock(struct program *program, struct error *error);

/* For tests: from now on the time is what the last such call said. */
void program_stop_clock(struct program *program, int64_t now_ns, int64_t wall_us);

static inline const struct filter_rules *program_rules(const struct program *program)
{
    return &program->control->rules[SHARED_LOAD(program->control->active)];
}

struct filter_address filter_address_from(const struct address *address);
struct address filter_address_to(struct filter_address address);
struct filter_address filter_address_mask(unsigned bits);
