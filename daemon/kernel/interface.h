/* Keeps the program attached to one network interface, which is known by its name.
 *
 * XDP is held through a link, which ends with the last process that has it open. A TC filter
 * outlives a crash, so ours has a fixed handle, by which the next daemon replaces or removes it. */
#pragma once

#include "kernel/program.h"
#include "kernel/status.h"
#include "kernel/tc.h"

struct interface {
    struct kernel_interface_status status;
    const struct program *program;
    enum kernel_mode wanted;
    int index;
    bool has_ethernet;
    int link;                /* for XDP, else -1 */
    struct tc_filter filter; /* for TC */
};

/* Finds the interface, and attaches nothing. */
int interface_open(struct interface *interface, const char *name, enum kernel_mode wanted,
                   const struct program *program, struct error *error);

/* Whether interface_attach() could use this XDP link of a predecessor's. */
bool interface_can_inherit(const struct interface *interface, int link);

/* `inherited` is such a link, which is taken over, or -1. */
int interface_attach(struct interface *interface, int inherited, struct error *error);

/* Notices an interface that has gone, and attaches again to one that is back. */
void interface_tend(struct interface *interface);

/* Puts our program back in place of a failed successor's. */
void interface_take_back(struct interface *interface);

/* Lets go of an XDP link. Removes a TC filter only with `remove`, and only if it is still ours. */
void interface_release(struct interface *interface, bool remove);
