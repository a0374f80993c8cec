/* What the packet filter should do, written plainly: lists that are searched from end to end, and
 * buckets that count tokens. It reads a packet's description, and never its bytes. */
#pragma once

#include "kernel/status.h"
#include "support/packet.h"

#define MODEL_ENTRIES 48
#define MODEL_CLIENTS 256

struct model_client {
    struct prefix prefix;
    int64_t micro_tokens[KERNEL_LIMIT_COUNT];
    int64_t served_at_us;
};

/* Every limit is set, with a rate that is whole for each second. */
struct filter_model {
    const struct kernel_settings *settings;
    int64_t now_us;
    struct kernel_list_change entries[MODEL_ENTRIES]; /* no two with the same list and prefix */
    struct model_client clients[MODEL_CLIENTS];       /* addresses, networks and everyone */
    size_t client_count;
};

void model_advance(struct filter_model *model, int64_t span_us);
void model_note_served(struct filter_model *model, const struct address *address);
enum packet_outcome model_judge(struct filter_model *model, const struct packet *packet);
