/* A number of requests in a length of time: "10/min", "1/15s", "100000/month". */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define RATE_COUNT_MAX UINT32_C(4000000000)
#define RATE_PERIOD_MAX_S (366 * 86400)
#define RATE_TEXT_MAX 32

/* The period of a calendar month, which only fixed windows have. It sorts after any other. */
#define RATE_MONTH UINT32_MAX

struct rate {
    uint32_t count;    /* 1 to RATE_COUNT_MAX */
    uint32_t period_s; /* 1 to RATE_PERIOD_MAX_S, or RATE_MONTH */
};

int rate_parse(struct slice text, struct rate *rate, struct error *error);

/* In the form that rate_parse() reads. Returns `text`. */
const char *rate_format(struct rate rate, char text[static RATE_TEXT_MAX]);
