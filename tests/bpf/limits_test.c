/* The four limits: their arithmetic, their defaults, and what floods and other CPUs do to them. */
#include <sched.h>

#include "support/filter_rig.h"

#define CLIENT "203.0.113.9"

static struct kernel_status status_of(const struct rig *rig)
{
    struct kernel_status status;

    kernel_read_status(rig->kernel, &status);
    return status;
}

static void assert_limit(const struct rig *rig, enum kernel_limit id, uint32_t per_s,
                         uint32_t burst)
{
    struct kernel_limit_status limit = status_of(rig).limits[id];

    assert_int_equal(limit.rate.count, per_s);
    assert_int_equal(limit.burst, burst);
}

static void defaults_are_as_documented_and_rise_with_the_http_rates(void **state)
{
    struct rig *rig = *state;

    assert_limit(rig, KERNEL_CONNECTIONS, 1000, 4000);
    assert_limit(rig, KERNEL_PACKETS, 50000, 100000);
    assert_limit(rig, KERNEL_PREFIX_CONNECTIONS, 5000, 20000);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 5000), 4000);
    rig_advance(rig, US_PER_S);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 5000), 1000);

    rig->settings.http_peak_per_s = 3000;
    rig->settings.http_peak_burst = 6000;
    rig_set_limit(rig, KERNEL_PACKETS, "70000/s", 0);
    assert_limit(rig, KERNEL_CONNECTIONS, 6000, 12000);
    assert_limit(rig, KERNEL_PACKETS, 70000, 70000);
    assert_false(status_of(rig).limits[KERNEL_NEWCOMERS].on);
    assert_int_equal(rig_passes(rig, "192.0.2.1", FLAG_SYN, 6000), 6000);
}

static void a_change_of_limit_keeps_the_balance_and_not_the_debt(void **state)
{
    struct rig *rig = *state;

    rig_set_limit(rig, KERNEL_CONNECTIONS, "1/h", 100);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 200), 100);
    assert_int_equal(rig_passes(rig, "192.0.2.1", FLAG_SYN, 97), 97);
    assert_int_equal(rig_passes(rig, "192.0.2.2", FLAG_SYN, 1), 1);

    rig_set_limit(rig, KERNEL_CONNECTIONS, "10/s", 20);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 50), 0);
    assert_int_equal(rig_passes(rig, "192.0.2.1", FLAG_SYN, 50), 3);
    assert_int_equal(rig_passes(rig, "192.0.2.2", FLAG_SYN, 50), 20);
    rig_advance(rig, US_PER_S);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 50), 10);
}

static void extreme_limits_work_and_senseless_ones_change_nothing(void **state)
{
    struct rig *rig = *state;
    struct error error;

    rig_set_limit(rig, KERNEL_CONNECTIONS, "1/366d", RATE_COUNT_MAX);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 50), 50);
    rig_set_limit(rig, KERNEL_PACKETS, "1000000000/s", 1);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_ACK, 1000), 1000);

    rig->settings.shadow = true;
    rig->settings.limits[KERNEL_NEWCOMERS] = (struct kernel_bucket){KERNEL_BUCKET_SET, .burst = 5};
    assert_int_equal(kernel_configure(rig->kernel, &rig->settings, &error), -EINVAL);
    assert_non_null(strstr(error.text, "kernel.limits.newcomers"));
    assert_false(status_of(rig).shadow);
}

static void merged_packets_cost_their_segments(void **state)
{
    struct rig *rig = *state;
    struct packet merged = {.source = rig_address(CLIENT), .flags = FLAG_ACK, .segments = 40};

    rig->hook = TC;
    rig_set_limit(rig, KERNEL_PACKETS, "1/s", 100);
    assert_int_equal(rig_judge(rig, &merged), OUTCOME_WITHIN_LIMITS);
    assert_int_equal(rig_judge(rig, &merged), OUTCOME_WITHIN_LIMITS);
    assert_int_equal(rig_judge(rig, &merged), OUTCOME_PACKETS);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_ACK, 100), 20);
}

static void a_served_address_is_no_newcomer_for_a_minute(void **state)
{
    struct rig *rig = *state;
    struct address known = rig_address("2001:db8::1");

    rig_set_limit(rig, KERNEL_NEWCOMERS, "1/h", 10);
    kernel_note_served(rig->kernel, &known);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 50), 10);
    rig_advance(rig, 60 * US_PER_S);
    rig->kernel->slices_forgotten = 0;
    kernel_tend(rig->kernel);
    assert_int_equal(rig_passes(rig, "2001:db8::2", FLAG_SYN, 50), 50);
    assert_int_equal(rig_passes(rig, "2001:db8:0:1::1", FLAG_SYN, 50), 0);
    rig_advance(rig, 2 * US_PER_S);
    assert_int_equal(rig_passes(rig, "2001:db8::1", FLAG_SYN, 50), 0);
}

/* The next source whose bucket falls in the same set, which a real flood finds by its numbers. */
static struct address rival_of(const struct rig *rig, const char *victim, uint32_t *cursor)
{
    const struct filter_hash_key *key = &rig->kernel->program.control->key;
    struct address address = rig_address(victim);
    uint32_t set = bucket_set_index(0, filter_hash(key, filter_address_from(&address), 0));
    struct filter_address rival;

    do
        rival = (struct filter_address){UINT64_C(0x20010db8) << 32 | ++*cursor, 0};
    while (bucket_set_index(0, filter_hash(key, rival, 0)) != set);
    return filter_address_to(rival);
}

static void a_forged_flood_neither_flushes_an_abuser_nor_bans(void **state)
{
    struct rig *rig = *state;
    uint32_t cursor = 0;

    rig_set_limit(rig, KERNEL_CONNECTIONS, "1/min", 10);
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 50), 10);
    for (int i = 0; i < 5 * BUCKET_WAYS; i++) {
        struct packet forged = {.source = rival_of(rig, CLIENT, &cursor)};

        assert_int_equal(rig_judge(rig, &forged), OUTCOME_WITHIN_LIMITS);
    }
    assert_int_equal(rig_passes(rig, CLIENT, FLAG_SYN, 50), 0);
    assert_int_equal(status_of(rig).evictions, 4 * BUCKET_WAYS + 1);
    assert_int_equal(status_of(rig).bans, 0);
}

enum { RACES = 200, RACERS = 2 };

struct race {
    const struct rig *rig;
    _Atomic unsigned arrivals;
    _Atomic unsigned seats;
};

static void move_to_cpu(unsigned rank)
{
    cpu_set_t allowed, chosen;
    size_t cpu = 0;

    sched_getaffinity(0, sizeof allowed, &allowed);
    for (rank %= (unsigned)CPU_COUNT(&allowed); !CPU_ISSET(cpu, &allowed) || rank--;)
        cpu++;
    CPU_ZERO(&chosen);
    CPU_SET(cpu, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
}

/* Each race has a new source, so the CPUs also compete to seat its bucket. */
static void *run_races(void *context)
{
    struct race *race = context;
    struct packet packet = {.source = rig_address("198.18.0.1"), .flags = FLAG_ACK};

    move_to_cpu(race->seats++);
    for (unsigned i = 0; i < RACES; i++) {
        packet.source.bytes[14] = (uint8_t)i;
        race->arrivals++;
        for (unsigned spins = 0; race->arrivals < RACERS * (i + 1) && spins < 100000; spins++)
            continue;
        rig_run(race->rig, &packet, 1000);
    }
    return NULL;
}

static void two_cpus_share_one_burst(void **state)
{
    struct rig *rig = *state;
    struct race race = {.rig = rig};
    pthread_t racers[RACERS];

    rig->hook = TC;
    rig_set_limit(rig, KERNEL_PACKETS, "1/h", 100);
    for (size_t i = 0; i < RACERS; i++)
        assert_int_equal(pthread_create(&racers[i], NULL, run_races, &race), 0);
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(racers[i], NULL);
    assert_int_equal(status_of(rig).passed_total, RACES * 100);
    assert_int_equal(status_of(rig).dropped_total, RACES * (RACERS * 1000 - 100));
}

static void the_heaviest_sources_are_ranked_and_then_forgotten(void **state)
{
    struct rig *rig = *state;
    const struct program *program = &rig->kernel->program;
    struct kernel_source sources[KERNEL_SOURCES_MAX];
    struct address served = rig_address(CLIENT);
    char text[ADDRESS_TEXT_MAX];

    /* A fixed key, so that these sources never share a slot. */
    program->control->key =
        (struct filter_hash_key){{0x1234567, 0x89abcdef1, 0x2468ace, 0x13579}, 7};
    rig_list(rig, KERNEL_BANS, "2001:db8::/32", INT64_MAX);
    kernel_note_served(rig->kernel, &served);
    rig_passes(rig, "2001:db8::5", FLAG_SYN, 20);
    rig_passes(rig, CLIENT, FLAG_SYN, 4000 + 50000);
    assert_int_equal(kernel_heaviest_sources(rig->kernel, sources), 2);
    assert_string_equal(prefix_format(&sources[0].client, text), CLIENT "/32");
    assert_in_range(sources[0].dropped, 48000, 52000);
    assert_int_equal(sources[0].outcome, OUTCOME_CONNECTIONS);
    assert_string_equal(prefix_format(&sources[1].client, text), "2001:db8::/64");
    assert_int_equal(sources[1].dropped, 20);

    rig->kernel->slices_forgotten = 0;
    rig_advance(rig, 62 * US_PER_S);
    kernel_tend(rig->kernel);
    assert_int_equal(kernel_heaviest_sources(rig->kernel, sources), 0);

    uint64_t hash = filter_hash(&program->control->key, filter_address_from(&served), 0);

    assert_int_equal(program->buckets[bucket_set_index(FILTER_CONNECTIONS, hash)].ways[0].owner, 0);
    assert_int_equal(program->served[served_set_index(hash)].marks[0], 0);
    assert_int_equal(program->served_hints[served_set_index(hash)], 0);
    assert_int_equal(program->sources[hash >> (64 - SOURCE_BITS)].client.low, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(defaults_are_as_documented_and_rise_with_the_http_rates),
        RIG_TEST(a_change_of_limit_keeps_the_balance_and_not_the_debt),
        RIG_TEST(extreme_limits_work_and_senseless_ones_change_nothing),
        RIG_TEST(merged_packets_cost_their_segments),
        RIG_TEST(a_served_address_is_no_newcomer_for_a_minute),
        RIG_TEST(a_forged_flood_neither_flushes_an_abuser_nor_bans),
        RIG_TEST(two_cpus_share_one_burst),
        RIG_TEST(the_heaviest_sources_are_ranked_and_then_forgotten),
    };

    rig_require_root();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
