/* The loaded program against a plain model, over generated packets, lists and passing time.
 * SEED in the environment gives another run. */
#include <netinet/in.h>
#include <stdlib.h>

#include "support/filter_model.h"
#include "support/filter_rig.h"

enum { STEPS = 30000 };

static uint64_t generator;

static unsigned below(unsigned bound)
{
    generator = generator * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(generator >> 33) % bound;
}

static bool one_in(unsigned count)
{
    return below(count) == 0;
}

/* From a few dozen, which share networks and prefixes of many lengths. */
static struct address random_source(void)
{
    bool is_v4 = one_in(2);
    struct address address = rig_address(is_v4 ? "198.18.0.0" : "2001:db8::");

    address.bytes[is_v4 ? 13 : 2] ^= (uint8_t)below(2);
    address.bytes[is_v4 ? 14 : 5] = (uint8_t)(below(2) << 7);
    address.bytes[is_v4 ? 15 : 7] = (uint8_t)(below(3) << 4);
    address.bytes[15] |= (uint8_t)below(2);
    return address;
}

static void add_extensions(struct packet *packet)
{
    static const uint8_t TYPES[] = {IPPROTO_HOPOPTS, IPPROTO_ROUTING, IPPROTO_FRAGMENT, IPPROTO_AH,
                                    IPPROTO_DSTOPTS};
    unsigned count = below(PACKET_EXTENSIONS_MAX + 1);
    unsigned units = one_in(3) ? 34 : 3;

    for (unsigned i = 0; i < count; i++) {
        uint8_t type = TYPES[below(COUNT_OF(TYPES))];

        packet->extensions[i] = (struct extension){
            type, (uint16_t)(type == IPPROTO_FRAGMENT ? 8 : 8 + 8 * below(units))};
    }
}

/* Kernels refuse to test-run a TC program on less than an untagged IP header. */
static void truncate_somewhere(struct packet *packet, enum hook hook)
{
    struct frame frame;
    size_t least = hook == XDP || packet->vlan_tags ? 14 : address_is_v4(&packet->source) ? 34 : 54;

    packet_build(packet, &frame);
    packet->cut = below((unsigned)(frame.length - least + 1));
}

static struct packet random_packet(enum hook hook)
{
    static const uint8_t FLAGS[] = {
        FLAG_SYN, FLAG_SYN, FLAG_SYN | FLAG_FIN, FLAG_ACK, FLAG_SYN | FLAG_ACK, FLAG_RST};
    struct packet packet = {.source = random_source()};

    packet.port = (uint16_t)(PACKET_PORT ^ (one_in(10) ? 1U << below(16) : 0));
    packet.flags = FLAGS[below(COUNT_OF(FLAGS))];
    packet.protocol = one_in(20) ? IPPROTO_UDP : IPPROTO_TCP;
    packet.vlan_tags = one_in(5) ? below(11) : 0;
    packet.option_bytes = one_in(5) ? 4 * below(11) : 0;
    packet.fragment = one_in(5) ? below(3) : WHOLE;
    packet.unclaimed = one_in(15) ? below(20) : 0;
    if (one_in(4))
        add_extensions(&packet);
    if (one_in(6))
        truncate_somewhere(&packet, hook);
    return packet;
}

/* Replaces one entry. Most are narrow, or nothing would reach the buckets. */
static void change_lists(struct rig *rig, struct filter_model *model)
{
    struct kernel_list_change *slot = &model->entries[below(MODEL_ENTRIES)];
    struct address address = random_source();
    unsigned width = below(address_is_v4(&address) ? 33 : 129);
    struct kernel_list_change changes[2] = {
        *slot, {.prefix = prefix_of(&address, 128 - (one_in(4) ? width : width / 8))}};
    struct error error;

    changes[0].until_us = 0;
    changes[1].list = one_in(3) ? KERNEL_ALLOWS : KERNEL_BANS;
    changes[1].until_us = one_in(10) ? INT64_MAX : rig->now_us + below(500) * US_PER_MS;
    *slot = changes[1];
    for (struct kernel_list_change *other = model->entries; other < model->entries + MODEL_ENTRIES;
         other++) {
        if (other != slot && other->list == slot->list &&
            memcmp(&other->prefix, &slot->prefix, sizeof slot->prefix) == 0)
            *other = (struct kernel_list_change){.prefix = rig_prefix("192.0.2.1")};
    }
    assert_int_equal(kernel_change_lists(rig->kernel, changes, 2, &error), 0);
}

/* Being served lapses after 60 to 62 s, so time either creeps or leaps past that. */
static void pass_time(struct rig *rig, struct filter_model *model)
{
    int64_t span_us = one_in(100) ? 100 * US_PER_S : below(40000);

    rig_advance(rig, span_us);
    model_advance(model, span_us);
    if (span_us > US_PER_S)
        kernel_tend(rig->kernel);
}

static void compare_explanation(struct rig *rig, struct filter_model *model)
{
    struct packet packet = {random_source(), PACKET_PORT, one_in(2) ? FLAG_SYN : FLAG_ACK,
                            .protocol = IPPROTO_TCP};
    struct kernel_explanation explanation;

    kernel_explain(rig->kernel, &packet.source, &explanation);
    enum packet_outcome foretold =
        packet.flags == FLAG_SYN ? explanation.connection : explanation.packet;

    assert_int_equal(foretold, model_judge(model, &packet));
    assert_int_equal(foretold, rig_judge(rig, &packet));
}

static void compare(struct rig *rig, enum hook hook)
{
    const char *seed = getenv("SEED");
    struct filter_model model = {.settings = &rig->settings, .now_us = rig->now_us};
    unsigned seen[OUTCOME_COUNT] = {0};

    generator = (seed ? strtoull(seed, NULL, 10) : 1) * 2 + hook;
    rig->hook = hook;
    rig->settings.ipv6_prefix = hook == XDP ? 64 : 128;
    rig_set_limit(rig, KERNEL_CONNECTIONS, "2/s", 2);
    rig_set_limit(rig, KERNEL_PACKETS, "4/s", 3);
    rig_set_limit(rig, KERNEL_PREFIX_CONNECTIONS, "5/s", 4);
    rig_set_limit(rig, KERNEL_NEWCOMERS, "25/s", 20);
    for (size_t i = 0; i < MODEL_ENTRIES; i++)
        model.entries[i].prefix = rig_prefix("192.0.2.1");

    for (unsigned step = 0; step < STEPS; step++) {
        struct packet packet = random_packet(hook);
        enum packet_outcome wanted = model_judge(&model, &packet);
        enum packet_outcome outcome = rig_judge(rig, &packet);

        if (outcome != wanted)
            fail_msg("step %u: %s, where the model says %s", step, kernel_outcome_name(outcome),
                     kernel_outcome_name(wanted));
        seen[outcome]++;
        if (one_in(10))
            change_lists(rig, &model);
        if (one_in(10))
            pass_time(rig, &model);
        if (one_in(20))
            compare_explanation(rig, &model);
        if (one_in(50)) {
            kernel_note_served(rig->kernel, &packet.source);
            model_note_served(&model, &packet.source);
        }
    }
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        assert_in_range(seen[outcome], 10, STEPS);
}

static void xdp_agrees_with_the_model(void **state)
{
    compare(*state, XDP);
}

static void tc_agrees_with_the_model(void **state)
{
    compare(*state, TC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(xdp_agrees_with_the_model),
        RIG_TEST(tc_agrees_with_the_model),
    };

    rig_require_root();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
