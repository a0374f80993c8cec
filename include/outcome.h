/* What the filter can make of a packet. Every packet is counted under exactly one outcome. */
#pragma once

/* Id, name, help. The passes come first. */
#define PACKET_OUTCOMES(ROW)                                                                       \
    ROW(UNJUDGED, "unjudged", "not TCP to a protected port")                                       \
    ROW(ALLOWED, "allowed", "the source is allowed, or is a trusted proxy")                        \
    ROW(WITHIN_LIMITS, "within_limits", "within every limit")                                      \
    ROW(BANNED, "banned", "the source is banned")                                                  \
    ROW(CONNECTIONS, "connections", "too many SYNs from this address")                             \
    ROW(PACKETS, "packets", "too many packets from this address")                                  \
    ROW(PREFIX_CONNECTIONS, "prefix_connections", "too many SYNs from this network's newcomers")   \
    ROW(NEWCOMERS, "newcomers", "too many SYNs from all newcomers")                                \
    ROW(MALFORMED, "malformed", "TCP that no real client sends, such as with its flags cut off")

enum packet_outcome {
#define ROW(id, name, help) OUTCOME_##id,
    PACKET_OUTCOMES(ROW)
#undef ROW
        OUTCOME_COUNT,
    OUTCOME_FIRST_DROP = OUTCOME_BANNED
};
