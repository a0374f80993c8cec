/* Both layers' totals at each second of the last five minutes, so that the status page's charts
 * are full when it opens. For the main thread. */
#pragma once

#include "base/json_writer.h"
#include "control/control.h"

#define HISTORY_SAMPLES 301
#define HISTORY_COLUMNS 7

/* All zeros is an empty history. */
struct history {
    uint64_t samples[HISTORY_SAMPLES][HISTORY_COLUMNS];
    uint64_t taken;
};

void history_sample(struct history *history, const struct daemon_view *daemon);

/* Writes "history": the oldest first, rows of the monotonic clock in milliseconds, the requests
 * passed, refused and shadowed, and the packets passed, dropped and shadowed. */
void history_report(const struct history *history, struct json_writer *json);
