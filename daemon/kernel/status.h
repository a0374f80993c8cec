/* What the packet filter is doing, for operators. Any thread may ask, and asking charges nothing.
 */
#pragma once

#include <net/if.h>

#include "kernel/kernel.h"
#include "outcome.h"

#define KERNEL_SOURCES_MAX 64

/* As the configuration spells them: "xdp-generic", "prefix_connections". */
const char *kernel_mode_name(enum kernel_mode mode);
const char *kernel_limit_name(enum kernel_limit limit);

/* One word for a label or a field, such as "banned", and a phrase for people. */
const char *kernel_outcome_name(enum packet_outcome outcome);
const char *kernel_outcome_help(enum packet_outcome outcome);

struct kernel_interface_status {
    char name[IF_NAMESIZE];
    enum kernel_mode mode; /* never KERNEL_AUTO while attached */
    bool attached;
    bool up;
    char why[256]; /* why it is not on native XDP, or not attached; empty if there is no news */
};

struct kernel_limit_status {
    bool on;
    bool is_default;
    struct rate rate; /* in force, so a default may have risen with the HTTP limits */
    uint32_t burst;
};

struct kernel_status {
    struct kernel_interface_status interfaces[KERNEL_INTERFACES_MAX];
    size_t interface_count;
    uint16_t ports[KERNEL_PORTS_MAX];
    size_t port_count;
    bool shadow;
    struct kernel_limit_status limits[KERNEL_LIMIT_COUNT];

    /* Packets since start-up. Outcomes from OUTCOME_FIRST_DROP on are drops. What shadow mode let
     * through is in `would_drop` under its reason, and not in `packets`. */
    uint64_t packets[OUTCOME_COUNT];
    uint64_t would_drop[OUTCOME_COUNT];
    uint64_t passed_total; /* includes `would_drop_total` */
    uint64_t dropped_total;
    uint64_t would_drop_total;

    uint64_t bans, allows;         /* `allows` leaves out the file's exempt prefixes */
    uint64_t listed, listed_max;   /* bans, allows and exempt prefixes */
    uint64_t buckets, buckets_max; /* those that are not full, estimated from a sample */
    uint64_t served, served_max;   /* addresses that are no newcomers, likewise */
    uint64_t evictions;            /* buckets that gave way to another before they were full */
    uint64_t memory_bytes;         /* of the kernel's, fixed at start-up, for all but the lists */
    uint64_t list_memory_bytes;    /* likewise, for the lists */
};

/* Takes well under a millisecond, whatever the load. */
void kernel_read_status(struct kernel *kernel, struct kernel_status *status);

struct kernel_source {
    uint64_t dropped;            /* since it was last quiet for a minute; sampled in a flood */
    enum packet_outcome outcome; /* of its latest sampled drop */
    struct prefix client;
};

/* The clients with most drops among those dropped in the last minute, the heaviest first. Returns
 * how many. */
size_t kernel_heaviest_sources(struct kernel *kernel,
                               struct kernel_source sources[static KERNEL_SOURCES_MAX]);

struct kernel_balance {
    bool applies; /* the limit is on, and this address is subject to it */
    struct kernel_limit_status limit;
    uint32_t remaining;
    int64_t wait_us; /* until there is one, if none remains */
};

struct kernel_explanation {
    /* What would become of a SYN, and of any other packet, to a protected port. In shadow mode a
     * drop is only counted. */
    enum packet_outcome connection;
    enum packet_outcome packet;
    bool shadow;
    /* With OUTCOME_BANNED or OUTCOME_ALLOWED: the covering entry that lasts longest. */
    struct prefix entry;
    int64_t until_us; /* INT64_MAX for good */
    bool exempt;      /* the entry is the file's: `allow` or `trusted_proxies` */
    bool served;      /* else a newcomer */
    struct kernel_balance balances[KERNEL_LIMIT_COUNT];
};

void kernel_explain(struct kernel *kernel, const struct address *address,
                    struct kernel_explanation *explanation);
