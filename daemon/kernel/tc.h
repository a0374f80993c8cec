/* Our filter on an interface's TC ingress hook. Other tools' filters are never touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tc_filter {
    uint32_t priority;
    uint32_t program_id;
};

/* Whether a filter of any Sluice's is there. */
bool tc_find(int index, struct tc_filter *filter);

/* Replaces that filter in one step, or adds one. Zero or a negative errno, with a complaint. */
int tc_attach(int index, int program, struct tc_filter *filter);

/* Leaves the queueing discipline, which others may be using, and which does nothing by itself. */
void tc_remove(int index, const struct tc_filter *filter);
