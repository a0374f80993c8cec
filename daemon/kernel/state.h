/* What stands behind a `struct kernel`. For this folder and its tests. */
#pragma once

#include "kernel/interface.h"
#include "kernel/lists.h"

struct kernel {
    struct program program;
    struct lists lists;

    /* One configuration at a time. It is held while the lists are waited for, unlike `lock`. */
    pthread_mutex_t configure_lock;
    struct prefix *exempt; /* sorted */
    size_t exempt_count;

    pthread_mutex_t lock; /* guards the rest */
    struct kernel_limit_status limits[KERNEL_LIMIT_COUNT];
    uint16_t ports[KERNEL_PORTS_MAX];
    size_t port_count;
    unsigned ipv6_prefix;
    struct interface interfaces[KERNEL_INTERFACES_MAX];
    size_t interface_count;
    bool abandoned;
    int64_t slices_forgotten;
};
