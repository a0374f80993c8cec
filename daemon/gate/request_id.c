#include "gate/request_id.h"

#include "base/hash.h"

/* Eight digits at once, in no particular order. */
static void write_digits(uint32_t number, char text[static 8])
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t nibbles = ((uint64_t)number << 28 | number) & (0x0f * ones);
    uint64_t is_letter = (nibbles + 6 * ones) >> 4 & ones;
    uint64_t digits = nibbles + '0' * ones + is_letter * ('a' - '9' - 1);

    memcpy(text, &digits, sizeof digits);
}

static void write_number(uint64_t number, char text[static 16])
{
    write_digits((uint32_t)(number >> 32), text);
    write_digits((uint32_t)number, text + 8);
}

void request_id_seed(struct request_id_source *source)
{
    uint64_t prefix;

    random_fill(&prefix, sizeof prefix);
    random_fill(&source->count, sizeof source->count);
    write_number(prefix, source->prefix);
}

void request_id_next(struct request_id_source *source, char id[static REQUEST_ID_LENGTH])
{
    /* An odd step visits every number once, and keeps neighbours from looking alike in a log. */
    source->count += UINT64_C(0x9e3779b97f4a7c15);
    memcpy(id, source->prefix, sizeof source->prefix);
    write_number(source->count, id + sizeof source->prefix);
}
