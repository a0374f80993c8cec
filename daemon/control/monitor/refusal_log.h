/* A JSON line for each refusal, so that support can find a request by its id.
 *
 * Workers format lines into memory of their own, the main thread collects them once a second, and
 * libuv's thread pool writes them: a slow or full disk holds up no one. What does not fit the
 * bounds below is counted, and the count is logged. All but refusal_log_note() is for the main
 * thread. */
#pragma once

#include "gate/gate.h"
#include "net/reactor.h"

/* Lines from one worker in one second. Past the first number an address gets only a few more, so
 * that one that hammers does not crowd out the rest. */
#define REFUSAL_LOG_OPEN_LINES 200
#define REFUSAL_LOG_ADDRESS_LINES 5
#define REFUSAL_LOG_LINES_MAX 1000

/* Waiting for the disk. */
#define REFUSAL_LOG_BACKLOG_BYTES (4 << 20)

struct refusal_log;

/* It logs nothing until it is opened. NULL without memory. */
struct refusal_log *refusal_log_create(struct reactor *reactor, unsigned workers);

/* Writes what is left as the reactor runs on. The workers have stopped. Accepts NULL. */
void refusal_log_destroy(struct refusal_log *log);

/* Appends to `path` from now on: "-" is stderr, and NULL is nowhere. A failure changes nothing. */
int refusal_log_open(struct refusal_log *log, const char *path, struct error *error);

/* For a verdict that refuses or is `shadowed`, on the worker's thread. */
void refusal_log_note(struct refusal_log *log, unsigned worker, const struct verdict *verdict);

/* Once a second: starts writing what the workers have, and renews their allowance. */
void refusal_log_advance(struct refusal_log *log);

/* Refusals that got no line, as of the last advance. */
uint64_t refusal_log_skipped(const struct refusal_log *log);
