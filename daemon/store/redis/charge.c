#include "store/redis/charge.h"

bool charge_name_keys(struct charge *charge, const struct redis_store *redis)
{
    charge->keys.length = 0;
    for (size_t i = 0; i < charge->count; i++) {
        size_t start = charge->keys.length;

        layout_append_counter(&redis->settings, &charge->names[i], charge->checks[i].rule.kind,
                              &charge->keys);
        if (charge->keys.failed) {
            buffer_free(&charge->keys);
            return false;
        }
        charge->key[i].start = (uint32_t)start;
        charge->key[i].length = (uint32_t)(charge->keys.length - start);

        struct slice key = charge_key(charge, i);

        charge->key[i].hash = hash_bytes(key.data, key.length);
        charge->key[i].slot = redis_slot(redis, key);
    }
    return true;
}

static bool was_due(const struct charge *charge, size_t index)
{
    const struct limit_check *check = &charge->checks[index];
    bool fitted = !check->room_only && !check->lacked_room;

    return charge->mode == DECISION_FORCE ||
           (charge->mode == DECISION_ENFORCE && fitted && (charge->passed || check->count_refused));
}

bool charge_took(const struct charge *charge, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (charge->key[i].hash == charge->key[index].hash && was_due(charge, i))
            return false;
    return was_due(charge, index) && charge->checks[index].cost > 0;
}
