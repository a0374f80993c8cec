#include "support/filter_model.h"

#include <assert.h>
#include <netinet/in.h>

#include "base/clock.h"

enum kind { UNJUDGED, ANONYMOUS, HIDDEN, CONNECTION, SEGMENT };

static int64_t size_of(const struct filter_model *model, size_t limit)
{
    return model->settings->limits[limit].burst * US_PER_S;
}

static struct model_client *client_of(struct filter_model *model, struct prefix prefix)
{
    for (size_t i = 0; i < model->client_count; i++) {
        if (memcmp(&model->clients[i].prefix, &prefix, sizeof prefix) == 0)
            return &model->clients[i];
    }
    assert(model->client_count < MODEL_CLIENTS);
    struct model_client *client = &model->clients[model->client_count++];

    client->prefix = prefix;
    for (size_t limit = 0; limit < KERNEL_LIMIT_COUNT; limit++)
        client->micro_tokens[limit] = size_of(model, limit);
    return client;
}

void model_advance(struct filter_model *model, int64_t span_us)
{
    model->now_us += span_us;
    for (size_t i = 0; i < model->client_count; i++) {
        for (size_t limit = 0; limit < KERNEL_LIMIT_COUNT; limit++) {
            int64_t *tokens = &model->clients[i].micro_tokens[limit];
            int64_t earned = span_us * model->settings->limits[limit].rate.count;

            *tokens = MIN(*tokens + earned, size_of(model, limit));
        }
    }
}

void model_note_served(struct filter_model *model, const struct address *address)
{
    struct prefix client = prefix_of_client(address, model->settings->ipv6_prefix);

    client_of(model, client)->served_at_us = model->now_us;
}

static enum kind kind_of(const struct packet *packet)
{
    bool is_v4 = address_is_v4(&packet->source);
    struct frame frame;

    packet_build(packet, &frame);
    size_t at = frame.ip_at + (is_v4 ? 20 : 40);

    if (packet->vlan_tags > 8 && frame.length >= 14 + 8 * 4)
        return ANONYMOUS;
    if (frame.length < at || (is_v4 && packet->fragment == LATER_FRAGMENT))
        return UNJUDGED;
    for (size_t i = 0; !is_v4 && i < PACKET_EXTENSIONS_MAX && packet->extensions[i].bytes; i++) {
        if (i == 8 || at - frame.ip_at > 1024 || frame.length < at + 8)
            return HIDDEN;
        if (packet->extensions[i].type == IPPROTO_FRAGMENT && packet->fragment == LATER_FRAGMENT)
            return UNJUDGED;
        at += packet->extensions[i].bytes;
    }
    int tcp_bytes = 20 - (int)MAX(packet->cut, packet->unclaimed);

    if (packet->protocol != IPPROTO_TCP)
        return UNJUDGED;
    if (frame.tcp_at - frame.ip_at > 1024 || tcp_bytes < 4)
        return HIDDEN;
    if (packet->port != PACKET_PORT)
        return UNJUDGED;
    if (tcp_bytes < 14)
        return HIDDEN;
    return packet->flags & FLAG_SYN && !(packet->flags & FLAG_ACK) ? CONNECTION : SEGMENT;
}

static bool is_listed(const struct filter_model *model, enum kernel_list list,
                      const struct address *address)
{
    for (size_t i = 0; i < MODEL_ENTRIES; i++) {
        const struct kernel_list_change *entry = &model->entries[i];

        if (entry->list == list && entry->until_us > model->now_us &&
            prefix_contains(&entry->prefix, address))
            return true;
    }
    return false;
}

struct charge {
    int64_t *tokens; /* NULL if the limit does not apply */
    enum packet_outcome refusal;
};

static enum packet_outcome charge_all(const struct charge *charges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (charges[i].tokens && *charges[i].tokens < US_PER_S)
            return charges[i].refusal;
    }
    for (size_t i = 0; i < count; i++) {
        if (charges[i].tokens)
            *charges[i].tokens -= US_PER_S;
    }
    return OUTCOME_WITHIN_LIMITS;
}

enum packet_outcome model_judge(struct filter_model *model, const struct packet *packet)
{
    const struct address *source = &packet->source;
    enum kind kind = kind_of(packet);

    if (kind == UNJUDGED || kind == ANONYMOUS)
        return kind == UNJUDGED ? OUTCOME_UNJUDGED : OUTCOME_MALFORMED;
    if (is_listed(model, KERNEL_ALLOWS, source))
        return OUTCOME_ALLOWED;
    if (is_listed(model, KERNEL_BANS, source))
        return OUTCOME_BANNED;
    if (kind == HIDDEN)
        return OUTCOME_MALFORMED;

    struct model_client *own =
        client_of(model, prefix_of_client(source, model->settings->ipv6_prefix));
    struct model_client *network =
        client_of(model, prefix_of(source, address_is_v4(source) ? 120 : 48));
    struct model_client *all = client_of(model, (struct prefix){.bits = 0});
    bool is_new = model->now_us - own->served_at_us > 60 * US_PER_S;
    struct charge for_segment = {&own->micro_tokens[KERNEL_PACKETS], OUTCOME_PACKETS};
    struct charge for_connection[] = {
        {is_new ? &all->micro_tokens[KERNEL_NEWCOMERS] : NULL, OUTCOME_NEWCOMERS},
        {&own->micro_tokens[KERNEL_CONNECTIONS], OUTCOME_CONNECTIONS},
        {is_new ? &network->micro_tokens[KERNEL_PREFIX_CONNECTIONS] : NULL,
         OUTCOME_PREFIX_CONNECTIONS},
    };

    return kind == SEGMENT ? charge_all(&for_segment, 1)
                           : charge_all(for_connection, COUNT_OF(for_connection));
}
