/* Lays out one frame of `sluicectl top`, as lines of UTF-8 that fit the screen. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#define TOP_GAUGES 6
#define TOP_TRAIL_MAX 240

struct top_view {
    size_t columns;
    size_t rows;
    bool is_live;                             /* on a terminal: with colours and trails */
    const char *trouble;                      /* why the figures are old, or NULL */
    double trails[TOP_GAUGES][TOP_TRAIL_MAX]; /* each gauge's rates, the newest last */
};

/* A frame is an answer to GET /v1/top that has been through top_add_rates(). */
void top_view_remember(struct top_view *view, const cJSON *frame);

/* Every line ends with "\n". Widths are right if LC_CTYPE is a UTF-8 locale. */
void top_view_draw(const struct top_view *view, const cJSON *frame, struct buffer *screen);
