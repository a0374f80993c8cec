/* Times Sluice's XDP program, the usual design and a bare drop with BPF_PROG_TEST_RUN.
 *
 *     packet_cost ipv4|ipv6 ack|syn|lone-syn SOURCES BANNED_PREFIXES ROUNDS
 *
 * A lone SYN meets the limit on its address and not the one on its network.
 * Prints a line for each round, with the three costs in nanoseconds a packet. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "contenders.skel.h"
#include "kernel/state.h"
#include "support/packet.h"

enum { PACKETS_A_RUN = 1 << 19, KNOWN_CLIENTS = 10000 };

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "packet_cost: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* Like a public block list: mostly addresses, some /24s, a few wider. The first is the driver's
 * first source, so a lone source is a banned one. */
static void ban_prefixes(struct kernel *kernel, struct contenders_bpf *peer, size_t count)
{
    struct kernel_list_change *changes = calloc(count + 1, sizeof *changes);
    uint64_t generator = 1, forever = UINT64_MAX;
    struct error error;

    require(changes, "out of memory");
    for (size_t i = 0; i < count; i++) {
        generator = generator * UINT64_C(6364136223846793005) + 1;
        uint32_t number = i ? (uint32_t)(generator >> 32) : 2654435761U;
        unsigned bits = i % 100 < 75 ? 32 : i % 100 < 95 ? 24 : 19 + (unsigned)(i % 5);
        struct address address = filter_address_to(filter_address_v4(number));
        uint32_t key[2] = {bits};

        changes[i] = (struct kernel_list_change){
            KERNEL_BANS, prefix_of(&address, ADDRESS_V4_OFFSET_BITS + bits), INT64_MAX};
        memcpy(&key[1], changes[i].prefix.address.bytes + 12, sizeof key[1]);
        require(!bpf_map_update_elem(bpf_map__fd(peer->maps.banned_prefixes), key, &forever, 0),
                "the peer's trie is full");
    }
    require(!kernel_change_lists(kernel, changes, count, &error), error.text);
    free(changes);
}

static void serve_clients(struct kernel *kernel, struct contenders_bpf *peer)
{
    uint64_t forever = UINT64_MAX;

    for (uint32_t i = 1; i <= KNOWN_CLIENTS; i++) {
        struct address address = filter_address_to(filter_address_v4(i * 2246822519U));

        kernel_note_served(kernel, &address);
        require(
            !bpf_map_update_elem(bpf_map__fd(peer->maps.served), address.bytes + 12, &forever, 0),
            "the peer's table of clients is full");
    }
}

static void give_limits(const struct kernel *kernel, struct contenders_bpf *peer, bool is_syn)
{
    struct kernel_limit_status own = kernel->limits[is_syn ? KERNEL_CONNECTIONS : KERNEL_PACKETS];
    struct kernel_limit_status network = kernel->limits[KERNEL_PREFIX_CONNECTIONS];

    peer->rodata->address_per_s = own.rate.count;
    peer->rodata->address_burst = own.burst;
    peer->rodata->network_per_s = is_syn ? network.rate.count : 0;
    peer->rodata->network_burst = network.burst;
}

static int64_t thread_ns(void)
{
    return clock_read_us(CLOCK_THREAD_CPUTIME_ID) * 1000;
}

/* CPU time leaves out the kernel's wait to patch its dispatcher, and other processes' turns. */
static double time_program(struct contenders_bpf *peer, int program, const struct frame *frame)
{
    uint32_t key = 0;
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame->bytes,
                .data_size_in = (uint32_t)frame->length, .repeat = PACKETS_A_RUN);

    require(!bpf_map_update_elem(bpf_map__fd(peer->maps.contender), &key, &program, 0),
            "cannot install a contender");

    int64_t began_ns = thread_ns();

    require(!bpf_prog_test_run_opts(bpf_program__fd(peer->progs.drive), &run) &&
                run.retval != XDP_ABORTED,
            "a run failed");
    return (double)(thread_ns() - began_ns) / PACKETS_A_RUN;
}

int main(int count, char **words)
{
    require(count == 6, "usage: ipv4|ipv6 ack|syn|lone-syn SOURCES BANNED_PREFIXES ROUNDS");

    bool is_v4 = strcmp(words[1], "ipv4") == 0, is_syn = strcmp(words[2], "ack") != 0;
    size_t prefixes = strtoul(words[4], NULL, 10);
    struct packet packet = {.flags = is_syn ? FLAG_SYN : FLAG_ACK};
    struct kernel_settings settings = {
        .ipv6_prefix = 64, .ports = (uint16_t[]){PACKET_PORT}, .port_count = 1};
    struct contenders_bpf *peer = contenders_bpf__open();
    struct kernel *kernel;
    struct error error;
    struct frame frame;

    if (strcmp(words[2], "lone-syn") == 0)
        settings.limits[KERNEL_PREFIX_CONNECTIONS].state = KERNEL_BUCKET_OFF;
    require(peer, "cannot open the peer");
    require(!kernel_open(&settings, &kernel, &error), error.text);
    address_parse(slice_of(is_v4 ? "192.0.2.1" : "2001:db8::1"), &packet.source);
    packet_build(&packet, &frame);

    give_limits(kernel, peer, is_syn);
    peer->rodata->bans_are_prefixes = prefixes > 0;
    peer->rodata->source_at = (uint32_t)frame.ip_at + 12;
    peer->rodata->source_mask = (uint32_t)strtoul(words[3], NULL, 10) - 1;
    require(!contenders_bpf__load(peer), "cannot load the peer");
    ban_prefixes(kernel, peer, prefixes);
    serve_clients(kernel, peer);

    int programs[] = {kernel->program.xdp, bpf_program__fd(peer->progs.usual),
                      bpf_program__fd(peer->progs.bare_drop)};

    /* Round 0 fills the tables. */
    for (unsigned long round = 0; round <= strtoul(words[5], NULL, 10); round++) {
        double costs[COUNT_OF(programs)];

        for (size_t i = 0; i < COUNT_OF(programs); i++)
            costs[i] = time_program(peer, programs[i], &frame);
        if (round)
            printf("%.2f %.2f %.2f\n", costs[0], costs[1], costs[2]);
    }
    contenders_bpf__destroy(peer);
    kernel_close(kernel);
    return EXIT_SUCCESS;
}
