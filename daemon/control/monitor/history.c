#include "control/monitor/history.h"

#include "base/clock.h"
#include "control/monitor/activity.h"
#include "control/monitor/totals.h"
#include "kernel/status.h"

void history_sample(struct history *history, const struct daemon_view *daemon)
{
    struct request_counts requests = totals_of_all(activity_records(daemon->activity)->totals);
    struct kernel_status kernel = {0};

    if (daemon->kernel)
        kernel_read_status(daemon->kernel, &kernel);

    const uint64_t sample[HISTORY_COLUMNS] = {
        (uint64_t)(clock_monotonic_us() / US_PER_MS),
        requests.of[REQUEST_PASSED],
        requests.of[REQUEST_REFUSED],
        requests.of[REQUEST_SHADOWED],
        kernel.passed_total - kernel.would_drop_total,
        kernel.dropped_total,
        kernel.would_drop_total,
    };
    memcpy(history->samples[history->taken++ % HISTORY_SAMPLES], sample, sizeof sample);
}

void history_report(const struct history *history, struct json_writer *json)
{
    json_open_array(json, "history");
    for (uint64_t i = MAX(history->taken, HISTORY_SAMPLES) - HISTORY_SAMPLES; i < history->taken;
         i++) {
        json_open_array(json, NULL);
        for (size_t column = 0; column < HISTORY_COLUMNS; column++)
            json_put_number(json, NULL, history->samples[i % HISTORY_SAMPLES][column]);
        json_close_array(json);
    }
    json_close_array(json);
}
