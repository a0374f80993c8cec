/* The table of the control API's endpoints, and the reading of a request against it. */
#pragma once

#include "control/call.h"
#include "http/service.h"

#define API_UPLOAD_MAX_BYTES (256 << 20)
#define API_ARGUMENTS_MAX_BYTES (64 << 10)

/* Calls in one lane run one at a time on the thread pool. Three lanes leave one of its four threads
 * for DNS, and keep reads from waiting behind changes. */
enum api_lane { LANE_READ, LANE_CHANGE, LANE_IMPORT, LANE_COUNT };

struct api_step {
    call_handler *handler;
    bool blocks; /* so it runs on the thread pool, and not on the reactor */
};

struct api_endpoint {
    const char *method;
    const char *path;         /* a segment such as {account} is an argument */
    enum api_lane lane;       /* in LANE_IMPORT the body is a file, not arguments */
    struct api_step steps[6]; /* in order, until one fails or has no handler */
    const char *required[2];
    const char *optional[8];
};

/* Finds the request's endpoint, and fills in the call's arguments and upload. */
int api_read_request(const struct service_call *request, struct call *call,
                     const struct api_endpoint **endpoint);

/* Frees what the call and its steps have gathered, and releases its policy. */
void api_free_call(struct call *call);
