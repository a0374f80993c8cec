#include "kernel/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <endian.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "filter.skel.h"
#include "kernel/complaint.h"

/* Readings of jiffies and of a clock differ by this many ticks without anything having moved. */
enum { JITTER_TICKS = 2 };

static bool kernel_is_before(unsigned long major, unsigned long minor)
{
    struct utsname system;
    char *rest;

    uname(&system);
    unsigned long running = strtoul(system.release, &rest, 10);

    return running < major || (running == major && strtoul(rest + 1, NULL, 10) < minor);
}

bool program_needs_cap_bpf(void)
{
    return kernel_is_before(5, 19);
}

static int try_load(struct program *program, uint32_t xdp_flags)
{
    filter_bpf__destroy(program->skeleton);
    program->skeleton = filter_bpf__open();
    if (!program->skeleton)
        return -errno;
    bpf_program__set_flags(program->skeleton->progs.sluice_xdp, xdp_flags);
    return filter_bpf__load(program->skeleton);
}

static int describe_refusal(int result, struct error *error)
{
    const char *advice = "it needs Linux 5.15 or later (5.18 on arm64) with CONFIG_BPF_SYSCALL; "
                         "upgrade the kernel";

    /* Without CAP_PERFMON it is the verifier that refuses, with EACCES. */
    if (result == -EPERM || result == -EACCES)
        advice = "start as root or with CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN";
    else if (result == -ENOMEM)
        advice = "allow the daemon 80 MB for its tables";
    return error_set(error, -result,
                     "cannot load the packet filter (%s): %s, or remove kernel.interfaces to work "
                     "without it",
                     strerror(-result), advice);
}

static size_t array_bytes(const struct bpf_map *map)
{
    return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(struct program *program, const struct bpf_map *map)
{
    void *memory =
        mmap(NULL, array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    program->memory_bytes += array_bytes(map);
    return memory == MAP_FAILED ? NULL : memory;
}

static void unmap_array(void *memory, const struct bpf_map *map)
{
    if (memory)
        munmap(memory, array_bytes(map));
}

static int map_memory(struct program *program, struct error *error)
{
    struct filter_bpf *skeleton = program->skeleton;

    program->control = &skeleton->bss->control;
    program->newcomers = &skeleton->bss->newcomers;
    program->sources = skeleton->bss->sources;
    program->served_hints = skeleton->bss->served_hints;
    program->screens = skeleton->bss->screens;
    program->memory_bytes = sizeof *skeleton->bss;
    program->buckets = map_array(program, skeleton->maps.buckets);
    program->served = map_array(program, skeleton->maps.served);
    program->list_chains = map_array(program, skeleton->maps.list_chains);
    program->list_entries = map_array(program, skeleton->maps.list_entries);
    if (!program->buckets || !program->served || !program->list_chains || !program->list_entries)
        return error_from_errno(error, "cannot map the packet filter's tables");
    return 0;
}

void program_set_key(struct program *program, const struct filter_hash_key *key)
{
    struct served_label label = {SERVED_FORMAT, *key};

    program->control->key = *key;
    memcpy(&program->served[SERVED_SETS], &label, sizeof label);
}

int program_load(struct program *program, struct error *error)
{
    struct filter_hash_key key;
    struct timespec tick;

    complaint_listen();
    int result = try_load(program, BPF_F_XDP_HAS_FRAGS);

    /* Jumbo frames came to XDP in Linux 5.18. Without them, such links get TC. */
    if (result == -EINVAL)
        result = try_load(program, 0);
    if (result < 0)
        return describe_refusal(result, error);
    result = map_memory(program, error);
    if (result < 0)
        return result;

    program->xdp = bpf_program__fd(program->skeleton->progs.sluice_xdp);
    program->tc = bpf_program__fd(program->skeleton->progs.sluice_tc);
    program->tc_ip = bpf_program__fd(program->skeleton->progs.sluice_tc_ip);
    program->served_table = bpf_map__fd(program->skeleton->maps.served);
    random_fill(&program->control->list_key, sizeof program->control->list_key);
    random_fill(&key, sizeof key);
    program_set_key(program, &key);
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    program->tick_ns = program->control->clock.tick_ns = tick.tv_nsec;
    return program_set_clock(program, error);
}

void program_close(struct program *program)
{
    struct filter_bpf *skeleton = program->skeleton;

    if (!skeleton)
        return;
    unmap_array(program->buckets, skeleton->maps.buckets);
    unmap_array(program->served, skeleton->maps.served);
    unmap_array(program->list_chains, skeleton->maps.list_chains);
    unmap_array(program->list_entries, skeleton->maps.list_entries);
    filter_bpf__destroy(skeleton);
}

void program_read_counters(const struct program *program, struct filter_counters *total)
{
    size_t cpus = (size_t)MAX(libbpf_num_possible_cpus(), 1);
    struct filter_counters *each = calloc(cpus, sizeof *each);
    uint32_t key = 0;

    *total = (struct filter_counters){0};
    if (each && bpf_map__lookup_elem(program->skeleton->maps.counters, &key, sizeof key, each,
                                     cpus * sizeof *each, 0) == 0) {
        for (size_t cpu = 0; cpu < cpus; cpu++) {
            for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
                total->packets[outcome] += each[cpu].packets[outcome];
                total->would_drop[outcome] += each[cpu].would_drop[outcome];
            }
            total->evictions += each[cpu].evictions;
        }
    }
    free(each);
}

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * FILTER_NS_PER_S + now.tv_nsec;
}

int64_t program_now_ns(const struct program *program)
{
    const struct filter_clock *clock = &program->control->clock;

    return clock->tick_ns ? read_ns(CLOCK_MONOTONIC_COARSE) : clock->origin_ns;
}

int64_t program_wall_us(const struct program *program)
{
    return (program_now_ns(program) + SHARED_LOAD(program->control->clock.wall_offset_ns)) / 1000;
}

int program_set_clock(struct program *program, struct error *error)
{
    static const char frame[64];
    struct filter_clock *clock = &program->control->clock;
    int64_t jitter_ns = JITTER_TICKS * clock->tick_ns;
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame, .data_size_in = sizeof frame);
    int64_t now_ns, wall_ns;

    if (!clock->tick_ns)
        return 0;
    /* The coarse clocks move with jiffies, so readings within one tick belong together. */
    for (int tries = 0; tries < 100; tries++) {
        now_ns = read_ns(CLOCK_MONOTONIC_COARSE);
        wall_ns = read_ns(CLOCK_REALTIME_COARSE);
        if (bpf_prog_test_run_opts(bpf_program__fd(program->skeleton->progs.sluice_clock), &run))
            return error_from_errno(error, "cannot read the packet filter's clock");
        if (now_ns == read_ns(CLOCK_MONOTONIC_COARSE))
            break;
    }
    int64_t origin_ns = now_ns - (int64_t)program->skeleton->bss->sampled_jiffies * clock->tick_ns;

    if (llabs(origin_ns - clock->origin_ns) > jitter_ns)
        SHARED_STORE(clock->origin_ns, origin_ns);
    if (wall_ns - now_ns != clock->wall_offset_ns)
        SHARED_STORE(clock->wall_offset_ns, wall_ns - now_ns);
    return 0;
}

void program_stop_clock(struct program *program, int64_t now_ns, int64_t wall_us)
{
    program->control->clock =
        (struct filter_clock){.origin_ns = now_ns, .wall_offset_ns = wall_us * 1000 - now_ns};
}

struct filter_address filter_address_from(const struct address *address)
{
    uint64_t halves[2];

    memcpy(halves, address, sizeof halves);
    return (struct filter_address){be64toh(halves[0]), be64toh(halves[1])};
}

struct address filter_address_to(struct filter_address address)
{
    uint64_t halves[2] = {htobe64(address.high), htobe64(address.low)};
    struct address result;

    memcpy(&result, halves, sizeof halves);
    return result;
}

struct filter_address filter_address_mask(unsigned bits)
{
    struct address ones = filter_address_to((struct filter_address){UINT64_MAX, UINT64_MAX});
    struct prefix mask = prefix_of(&ones, bits);

    return filter_address_from(&mask.address);
}
