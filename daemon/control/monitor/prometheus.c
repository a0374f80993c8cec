#include "control/monitor/prometheus.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "control/monitor/activity.h"
#include "control/monitor/refusal_log.h"
#include "control/monitor/totals.h"
#include "gate/problem.h"
#include "kernel/status.h"
#include "store/store.h"

/* What one scrape reads, and where it has got to. */
struct scrape {
    struct buffer *text;
    const char *name;
    const struct totals *totals;
    uint64_t started_s, workers, shadow, store_healthy, log_skipped;
    struct store_health store;
    struct kernel_status kernel;
};

struct label {
    const char *name;
    const char *value;
};

#define LABELS(...) ((const struct label[]){__VA_ARGS__, {0}})

static void append_escaped(struct buffer *text, const char *value)
{
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buffer_append(text, SLICE("\\"));
        buffer_append(text, *value == '\n' ? SLICE("n") : (struct slice){value, 1});
    }
}

static void put_sample(struct scrape *scrape, const struct label *labels, uint64_t value)
{
    struct buffer *text = scrape->text;

    buffer_append(text, slice_of(scrape->name));
    for (const struct label *label = labels; label && label->name; label++) {
        buffer_append(text, label == labels ? SLICE("{") : SLICE(","));
        buffer_append(text, slice_of(label->name));
        buffer_append(text, SLICE("=\""));
        append_escaped(text, label->value);
        buffer_append(text, label[1].name ? SLICE("\"") : SLICE("\"}"));
    }
    buffer_append(text, SLICE(" "));
    buffer_append_number(text, value);
    buffer_append(text, SLICE("\n"));
}

static void put_build(struct scrape *scrape)
{
    put_sample(scrape, LABELS({"version", SLUICE_VERSION}, {"store", scrape->store.kind}), 1);
}

static void put_requests(struct scrape *scrape)
{
    for (size_t row = 0; row < scrape->totals->row_count; row++) {
        struct request_counts counts = totals_of_row(scrape->totals, row);

        if (row == ROW_OTHER_ROUTES && scrape->totals->row_count < TOTALS_ROWS_MAX)
            continue;
        for (enum request_outcome outcome = 0; outcome < REQUEST_OUTCOME_COUNT; outcome++)
            put_sample(scrape,
                       LABELS({"route", scrape->totals->labels[row].data},
                              {"outcome", request_outcome_name(outcome)}),
                       counts.of[outcome]);
    }
}

/* An upstream's failure comes after the verdict, and has a metric of its own. */
static void put_reasons(struct scrape *scrape, enum request_outcome outcome)
{
    for (enum problem reason = PROBLEM_NONE + 1; reason < PROBLEM_COUNT; reason++)
        if (reason != PROBLEM_UPSTREAM_UNAVAILABLE && reason != PROBLEM_UPSTREAM_TIMEOUT)
            put_sample(scrape, LABELS({"reason", problem_describe(reason)->name}),
                       totals_of_reason(scrape->totals, reason).of[outcome]);
}

static void put_refusals(struct scrape *scrape)
{
    put_reasons(scrape, REQUEST_REFUSED);
}

static void put_shadow_refusals(struct scrape *scrape)
{
    put_reasons(scrape, REQUEST_SHADOWED);
}

static void put_packets(struct scrape *scrape, const uint64_t *packets, enum packet_outcome first,
                        enum packet_outcome end)
{
    for (enum packet_outcome outcome = first; outcome < end; outcome++)
        put_sample(scrape, LABELS({"reason", kernel_outcome_name(outcome)}), packets[outcome]);
}

static void put_passes(struct scrape *scrape)
{
    put_packets(scrape, scrape->kernel.packets, 0, OUTCOME_FIRST_DROP);
}

static void put_drops(struct scrape *scrape)
{
    put_packets(scrape, scrape->kernel.packets, OUTCOME_FIRST_DROP, OUTCOME_COUNT);
}

static void put_shadow_drops(struct scrape *scrape)
{
    put_packets(scrape, scrape->kernel.would_drop, OUTCOME_FIRST_DROP, OUTCOME_COUNT);
}

static void put_interfaces(struct scrape *scrape)
{
    for (size_t i = 0; i < scrape->kernel.interface_count; i++) {
        const struct kernel_interface_status *interface = &scrape->kernel.interfaces[i];

        put_sample(
            scrape,
            LABELS({"interface", interface->name}, {"mode", kernel_mode_name(interface->mode)}),
            interface->attached);
    }
}

#define FIELD(member) .offset = offsetof(struct scrape, member)

/* A name that ends in _total is a counter's, and any other a gauge's. Those that start with
 * sluice_kernel_ are left out when the daemon works alone. */
static const struct family {
    const char *name;
    const char *help;
    size_t offset;                      /* of its one value */
    void (*put)(struct scrape *scrape); /* or this writes its samples */
} FAMILIES[] = {
    {"sluice_build_info", "The version, and the kind of store.", .put = put_build},
    {"sluice_start_time_seconds", "When the daemon started.", FIELD(started_s)},
    {"sluice_workers", "Threads that serve requests.", FIELD(workers)},
    {"sluice_shadow", "1 while shadow mode lets everything through.", FIELD(shadow)},
    {"sluice_requests_total", "Requests by route and outcome.", .put = put_requests},
    {"sluice_refusals_total", "Requests refused.", .put = put_refusals},
    {"sluice_shadow_refusals_total", "Requests that would have been refused but for shadow.",
     .put = put_shadow_refusals},
    {"sluice_refusal_log_skipped_total", "Refusals left out of the refusal log.",
     FIELD(log_skipped)},

    {"sluice_store_healthy", "1 while the store is working.", FIELD(store_healthy)},
    {"sluice_store_accounts", "Accounts that this node holds.", FIELD(store.accounts)},
    {"sluice_store_keys", "Keys that this node holds.", FIELD(store.keys)},
    {"sluice_store_bans", "Bans in force.", FIELD(store.bans)},
    {"sluice_store_allows", "Allows in force.", FIELD(store.allows)},
    {"sluice_store_overrides", "Overrides in force.", FIELD(store.overrides)},
    {"sluice_store_tracked", "Limit counters in memory.", FIELD(store.counters)},
    {"sluice_store_tracked_max", "The max_counters setting.", FIELD(store.max_counters)},
    {"sluice_store_overflow_decisions_total", "Decisions on a shared counter, for want of room.",
     FIELD(store.overflow_decisions)},
    {"sluice_store_failures_total", "Failed calls to Redis or writes to disk.",
     FIELD(store.failures)},
    {"sluice_store_degraded_decisions_total", "Decisions made under on_failure.",
     FIELD(store.degraded_decisions)},

    {"sluice_kernel_attached", "1 while the filter is on the interface.", .put = put_interfaces},
    {"sluice_kernel_passed_packets_total", "Packets passed.", .put = put_passes},
    {"sluice_kernel_dropped_packets_total", "Packets dropped.", .put = put_drops},
    {"sluice_kernel_shadow_dropped_packets_total",
     "Packets that would have been dropped but for shadow.", .put = put_shadow_drops},
    {"sluice_kernel_listed_prefixes", "Prefixes on the filter's lists.", FIELD(kernel.listed)},
    {"sluice_kernel_listed_prefixes_max", "Prefixes that the lists can hold.",
     FIELD(kernel.listed_max)},
    {"sluice_kernel_buckets", "Buckets that are not full, estimated.", FIELD(kernel.buckets)},
    {"sluice_kernel_buckets_max", "Buckets that the filter can hold.", FIELD(kernel.buckets_max)},
    {"sluice_kernel_served_addresses", "Addresses that are no newcomers, estimated.",
     FIELD(kernel.served)},
    {"sluice_kernel_evictions_total", "Buckets that gave way before they were full.",
     FIELD(kernel.evictions)},
};

static void put_family(struct scrape *scrape, const struct family *family)
{
    bool is_counter = strcmp(strrchr(family->name, '_'), "_total") == 0;

    buffer_printf(scrape->text, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                  family->name, is_counter ? "counter" : "gauge");
    scrape->name = family->name;
    if (family->put)
        family->put(scrape);
    else
        put_sample(scrape, NULL,
                   *(const uint64_t *)(const void *)((char *)scrape + family->offset));
}

static void put_http_counters(struct buffer *text)
{
    static const struct {
        const char *name, *label, *help;
    } rows[] = {
#define ROW(id, name, label, help) {"sluice_" name "_total", label, help},
        METRICS(ROW)
#undef ROW
    };

    for (enum metric i = 0; i < METRIC_COUNT; i++) {
        if (rows[i].help[0])
            buffer_printf(text, "# HELP %s %s\n# TYPE %s counter\n", rows[i].name, rows[i].help,
                          rows[i].name);
        buffer_append(text, slice_of(rows[i].name));
        if (rows[i].label[0])
            buffer_printf(text, "{%s}", rows[i].label);
        buffer_printf(text, " %ju\n", (uintmax_t)metric_total(i));
    }
}

void prometheus_write(const struct daemon_view *daemon, struct buffer *text)
{
    const struct activity_records *records = activity_records(daemon->activity);
    struct scrape scrape = {
        .text = text,
        .totals = records->totals,
        .started_s = (uint64_t)(daemon->started_us / US_PER_S),
        .workers = daemon->workers,
        .shadow = daemon->policy->shadow,
        .log_skipped = refusal_log_skipped(records->refusal_log),
    };

    store_read_health(daemon->store, &scrape.store);
    scrape.store_healthy = scrape.store.healthy;
    if (daemon->kernel)
        kernel_read_status(daemon->kernel, &scrape.kernel);
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (daemon->kernel || !strstr(FAMILIES[i].name, "sluice_kernel_"))
            put_family(&scrape, &FAMILIES[i]);
    put_http_counters(text);
}
