/* Turns an invocation into a request of the control API. */
#pragma once

#include "base/json_writer.h"
#include "cli/invocation.h"

struct request {
    struct buffer target;
    struct json_writer body; /* empty if the arguments are in the query */
};

/* A key given as "-" is read from standard input. Free the request even after a failure. */
int request_build(const struct invocation *invocation, struct request *request,
                  struct error *error);

/* Appends "name=value" to a target's query. */
void request_add_parameter(struct buffer *target, const char *name, struct slice value);

void request_free(struct request *request);

/* Appends a file, or standard input for "-", gzipped or not. */
int request_read_file(const char *path, size_t max_bytes, struct buffer *contents,
                      struct error *error);
