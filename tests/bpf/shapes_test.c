/* No shape of packet takes a banned source to a protected port, and nothing else is touched. */
#include <linux/if_ether.h>
#include <netinet/in.h>

#include "support/filter_rig.h"

#define V4 "203.0.113.9"
#define V6 "2001:db8:bad::9"
#define OPTIONS                                                                                    \
    {                                                                                              \
        IPPROTO_DSTOPTS, 8                                                                         \
    }
#define FOUR_OPTIONS OPTIONS, OPTIONS, OPTIONS, OPTIONS
#define FRAGMENT                                                                                   \
    {                                                                                              \
        IPPROTO_FRAGMENT, 8                                                                        \
    }

static const struct row {
    const char *name;
    const char *source;
    struct packet packet;
    enum packet_outcome outcome;
} ROWS[] = {
    {"a SYN", V4, {.flags = FLAG_SYN}, OUTCOME_BANNED},
    {"an ACK", V4, {.flags = FLAG_ACK}, OUTCOME_BANNED},
    {"a VLAN tag", V4, {.vlan_tags = 1}, OUTCOME_BANNED},
    {"eight VLAN tags", V6, {.vlan_tags = 8}, OUTCOME_BANNED},
    {"nine VLAN tags", V4, {.vlan_tags = 9}, OUTCOME_MALFORMED},
    {"IPv4 options", V4, {.option_bytes = 40}, OUTCOME_BANNED},
    {"a first fragment", V4, {.fragment = FIRST_FRAGMENT}, OUTCOME_BANNED},
    {"a tiny first fragment", V4, {.fragment = FIRST_FRAGMENT, .cut = 12}, OUTCOME_BANNED},
    {"an IPv6 SYN", V6, {.flags = FLAG_SYN}, OUTCOME_BANNED},
    {"hop-by-hop options", V6, {.extensions = {{IPPROTO_HOPOPTS, 16}}}, OUTCOME_BANNED},
    {"routing and AH",
     V6,
     {.extensions = {{IPPROTO_ROUTING, 24}, {IPPROTO_AH, 24}}},
     OUTCOME_BANNED},
    {"an IPv6 first fragment",
     V6,
     {.extensions = {FRAGMENT}, .fragment = FIRST_FRAGMENT},
     OUTCOME_BANNED},
    {"nine extensions", V6, {.extensions = {FOUR_OPTIONS, FOUR_OPTIONS, OPTIONS}}, OUTCOME_BANNED},
    {"a huge extension", V6, {.extensions = {{IPPROTO_DSTOPTS, 2048}}}, OUTCOME_BANNED},
    {"extensions that go on in the next fragment",
     V6,
     {.extensions = {FRAGMENT, OPTIONS}, .fragment = FIRST_FRAGMENT, .cut = 28},
     OUTCOME_BANNED},

    {"SSH", V4, {.port = 22}, OUTCOME_UNJUDGED},
    {"SSH over IPv6", V6, {.port = 22, .extensions = {OPTIONS}}, OUTCOME_UNJUDGED},
    {"a reply from Redis", V4, {.port = 41000, .flags = FLAG_ACK}, OUTCOME_UNJUDGED},
    {"UDP to the same port", V4, {.protocol = IPPROTO_UDP}, OUTCOME_UNJUDGED},
    {"a path-MTU message", V4, {.protocol = IPPROTO_ICMP}, OUTCOME_UNJUDGED},
    {"neighbour discovery", V6, {.protocol = IPPROTO_ICMPV6}, OUTCOME_UNJUDGED},
    {"multicast listening",
     V6,
     {.protocol = IPPROTO_ICMPV6, .extensions = {{IPPROTO_HOPOPTS, 8}}},
     OUTCOME_UNJUDGED},
    {"ARP", V4, {.ether_type = ETH_P_ARP}, OUTCOME_UNJUDGED},
    {"a later fragment", V4, {.fragment = LATER_FRAGMENT}, OUTCOME_UNJUDGED},
    {"an IPv6 later fragment",
     V6,
     {.extensions = {FRAGMENT}, .fragment = LATER_FRAGMENT},
     OUTCOME_UNJUDGED},

    {"a neighbour", "203.0.113.10", {.flags = FLAG_SYN}, OUTCOME_WITHIN_LIMITS},
    {"eight extensions",
     "2001:db8::1",
     {.extensions = {FOUR_OPTIONS, FOUR_OPTIONS}},
     OUTCOME_WITHIN_LIMITS},
    {"flags in the next fragment",
     "192.0.2.1",
     {.fragment = FIRST_FRAGMENT, .cut = 12},
     OUTCOME_MALFORMED},
    {"padding that poses as flags",
     "192.0.2.1",
     {.fragment = FIRST_FRAGMENT, .flags = FLAG_ACK, .unclaimed = 12},
     OUTCOME_MALFORMED},
    {"an allowed source", "198.51.100.7", {.flags = FLAG_SYN}, OUTCOME_ALLOWED},
    {"its address inside IPv6", "198.51.100.7", {.ether_type = ETH_P_IPV6}, OUTCOME_WITHIN_LIMITS},
};

static void check_rows(struct rig *rig)
{
    for (size_t i = 0; i < 2 * COUNT_OF(ROWS); i++) {
        const struct row *row = &ROWS[i / 2];
        struct packet packet = row->packet;

        packet.source = rig_address(row->source);
        rig->hook = i % 2 ? TC : XDP;

        enum packet_outcome outcome = rig_judge(rig, &packet);

        if (outcome != row->outcome)
            fail_msg("%s under %s: %s", row->name, i % 2 ? "TC" : "XDP",
                     kernel_outcome_name(outcome));
    }
}

static void each_shape_has_its_outcome_which_shadow_mode_only_counts(void **state)
{
    struct rig *rig = *state;

    rig_list(rig, KERNEL_BANS, V4, INT64_MAX);
    rig_list(rig, KERNEL_BANS, V6, INT64_MAX);
    rig_list(rig, KERNEL_ALLOWS, "198.51.100.7", INT64_MAX);
    check_rows(rig);
    rig->settings.shadow = true;
    rig_configure(rig);
    check_rows(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_shape_has_its_outcome_which_shadow_mode_only_counts),
    };

    rig_require_root();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
