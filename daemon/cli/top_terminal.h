/* The whole terminal, for as long as `sluicectl top` runs.
 *
 * Whatever ends or suspends the process first puts the terminal back as it was, even in the middle
 * of a call to a daemon that does not answer. Ctrl-C exits with 0. */
#pragma once

#include "base/slice.h"

enum terminal_event { TERMINAL_TIME_UP, TERMINAL_NEEDS_DRAWING, TERMINAL_QUIT };

void terminal_enter(void);
void terminal_leave(void);

void terminal_measure(size_t *columns, size_t *rows);

/* Replaces the screen with these lines, which fit it. */
void terminal_show(struct slice lines);

/* Waits for an event, or until the monotonic clock reaches `until_us`. */
enum terminal_event terminal_wait(int64_t until_us);
