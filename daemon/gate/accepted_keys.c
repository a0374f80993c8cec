/* A slot is one word: a fingerprint above the second of its last use. A busy pair rewrites it once
 * a second, so workers share its cache line without fighting over it. Races lose only a note. */
#include "gate/accepted_keys.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/metrics.h"

enum { SETS = 1 << 16, WAYS = 8, MEMORY_S = 60 };

#define SECOND_MASK ((UINT64_C(1) << 24) - 1)

struct gate_memory {
    _Atomic uint64_t sets[SETS][WAYS];
    uint64_t secret[4];
};

struct place {
    _Atomic uint64_t *set;
    uint64_t fingerprint;
};

/* Mapped, so that the sets start on cache lines and cost nothing until they are used. */
struct gate_memory *gate_memory_create(void)
{
    struct gate_memory *memory =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    random_fill(memory->secret, sizeof memory->secret);
    return memory;
}

void gate_memory_destroy(struct gate_memory *memory)
{
    if (memory)
        munmap(memory, sizeof *memory);
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A key's hash is uniform already, so a keyed multiplication is enough to bind the address in. */
static struct place place_of(struct gate_memory *memory, const struct key_hash *key,
                             const struct address *client)
{
    const uint64_t *secret = memory->secret;
    uint64_t of_key[2], of_client[2];

    memcpy(of_key, key, sizeof of_key);
    memcpy(of_client, client, sizeof of_client);

    uint64_t hash = mix(of_key[0] ^ secret[0], of_client[0] ^ secret[1]) +
                    mix(of_key[1] ^ secret[2], of_client[1] ^ secret[3]);
    return (struct place){memory->sets[hash % SETS], (hash | UINT64_C(1) << 63) & ~SECOND_MASK};
}

static uint64_t load(struct place place, size_t way)
{
    return atomic_load_explicit(&place.set[way], memory_order_relaxed);
}

static bool holds(struct place place, uint64_t slot)
{
    return (slot & ~SECOND_MASK) == place.fingerprint;
}

static uint64_t second_of(int64_t now_us)
{
    return (uint64_t)now_us / US_PER_S & SECOND_MASK;
}

/* Another worker may have read the clock a moment later than we did. */
static uint64_t age_s(uint64_t slot, int64_t now_us)
{
    uint64_t age = (second_of(now_us) - slot) & SECOND_MASK;

    return !slot ? SECOND_MASK : age == SECOND_MASK ? 0 : age;
}

enum acceptance accepted_keys_recall(struct gate_memory *memory, const struct key_hash *key,
                                     const struct address *client, int64_t now_us)
{
    struct place place = place_of(memory, key, client);

    for (size_t way = 0; way < WAYS; way++) {
        uint64_t slot = load(place, way);

        if (holds(place, slot) && age_s(slot, now_us) <= MEMORY_S)
            return age_s(slot, now_us) ? ACCEPTED_LATELY : ACCEPTED_THIS_SECOND;
    }
    return ACCEPTED_NEVER;
}

/* The pair's own slot, or else the oldest. */
static size_t choose_way(struct place place, int64_t now_us)
{
    size_t oldest = 0;

    for (size_t way = 0; way < WAYS; way++) {
        if (holds(place, load(place, way)))
            return way;
        if (age_s(load(place, way), now_us) > age_s(load(place, oldest), now_us))
            oldest = way;
    }
    if (age_s(load(place, oldest), now_us) <= MEMORY_S)
        metric_count(METRIC_ACCEPTED_KEYS_DISPLACED);
    return oldest;
}

void accepted_keys_note(struct gate_memory *memory, const struct key_hash *key,
                        const struct address *client, int64_t now_us)
{
    struct place place = place_of(memory, key, client);

    atomic_store_explicit(&place.set[choose_way(place, now_us)],
                          place.fingerprint | second_of(now_us), memory_order_relaxed);
}

void accepted_keys_forget(struct gate_memory *memory, const struct key_hash *key,
                          const struct address *client)
{
    struct place place = place_of(memory, key, client);

    for (size_t way = 0; way < WAYS; way++)
        if (holds(place, load(place, way)))
            atomic_store_explicit(&place.set[way], 0, memory_order_relaxed);
}
