/* The accounts and addresses that have sent most in the last ten seconds.
 *
 * A worker records each of its first thousand requests in a second, and ever fewer of the rest,
 * chosen at random and weighted to match. So a quiet node's figures are exact, and a busy one pays
 * next to nothing. All but callers_note() is for the main thread. */
#pragma once

#include "base/json_writer.h"
#include "gate/gate.h"

#define CALLERS_WINDOW_S 10
#define CALLERS_LISTED_MAX 50

struct callers;

/* NULL without memory. Destroying accepts NULL. */
struct callers *callers_create(unsigned workers);
void callers_destroy(struct callers *callers);

void callers_note(struct callers *callers, unsigned worker, const struct verdict *verdict);

/* Once a second: takes in what the workers have seen, and wipes the oldest second. */
void callers_advance(struct callers *callers);

/* Writes "window_s", "accounts" and "addresses". */
void callers_report(struct callers *callers, struct json_writer *json);
