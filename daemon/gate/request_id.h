/* Request ids: 64 random bits for each gate, then a number that the gate never repeats. */
#pragma once

#include "gate/gate.h"

struct request_id_source {
    char prefix[REQUEST_ID_LENGTH / 2];
    uint64_t count;
};

void request_id_seed(struct request_id_source *source);

/* Lower-case hexadecimal digits, without a NUL. */
void request_id_next(struct request_id_source *source, char id[static REQUEST_ID_LENGTH]);
