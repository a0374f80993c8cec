/* Wires the policy and the store to the kernel's packet filter. */
#pragma once

#include "kernel/kernel.h"
#include "main/descriptors.h"
#include "policy/policy.h"
#include "store/store.h"

/* Leaves `*kernel` NULL if the policy names no interface. */
int filter_open(const struct policy *policy, struct kernel **kernel, struct error *error);

/* What must outlast the drop of privileges, as a mask of 1 << CAP_…. */
uint64_t filter_needed_capabilities(const struct policy *policy);

/* Takes the links that a predecessor handed over, and logs each interface's mode. */
int filter_attach(struct kernel *kernel, const struct policy *policy, struct descriptors *inherited,
                  struct error *error);

/* Applies the policy under the store's overrides. `opened` is the policy that the listeners were
 * opened by. Accepts a NULL kernel, like the next function. */
int filter_configure(struct kernel *kernel, const struct policy *policy,
                     const struct policy *opened, struct store *store, struct error *error);

int filter_change_access(struct kernel *kernel, const struct access_entry *entries, size_t count,
                         struct error *error);
