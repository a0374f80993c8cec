/* sluicectl's calls to the control socket. Each blocks until it has its answer. */
#pragma once

#include "base/endpoint.h"
#include "base/json.h"
#include "net/reactor.h"

struct client {
    struct reactor *reactor;
    struct endpoint socket;
    bool json; /* the user asked for --json */
};

struct client_request {
    const char *method;
    const char *target;
    struct slice body;
    /* For a call that may take long: it then has no time-out, and a few times a second this is
     * shown what GET /v1/import says. */
    void (*show_progress)(const cJSON *progress);
};

int client_open(struct client *client, const char *socket_path, struct error *error);
void client_close(struct client *client);

/* An error from the daemon is a failure, with its message. The caller frees `*reply`. */
int client_call(struct client *client, const struct client_request *request, cJSON **reply,
                struct error *error);
