#include "kernel/tc.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "kernel/complaint.h"

/* We go first, since a filter that accepts a packet hides it from the rest. But a priority holds
 * filters of one kind only, so it may take a few tries to find one. */
enum { HANDLE = 0x51ce, PRIORITY_MAX = 16 };

static struct bpf_tc_hook ingress_of(int index)
{
    LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = index, .attach_point = BPF_TC_INGRESS);

    return hook;
}

bool tc_find(int index, struct tc_filter *filter)
{
    struct bpf_tc_hook hook = ingress_of(index);

    for (uint32_t priority = 1; priority <= PRIORITY_MAX; priority++) {
        LIBBPF_OPTS(bpf_tc_opts, options, .handle = HANDLE, .priority = priority);

        if (bpf_tc_query(&hook, &options) == 0) {
            *filter = (struct tc_filter){priority, options.prog_id};
            return true;
        }
    }
    return false;
}

int tc_attach(int index, int program, struct tc_filter *filter)
{
    struct bpf_tc_hook hook = ingress_of(index);
    struct tc_filter present = {.priority = 1};

    tc_find(index, &present);
    complaint_listen();
    int result = bpf_tc_hook_create(&hook);

    if (result < 0 && result != -EEXIST)
        return result;
    for (uint32_t priority = present.priority; priority <= PRIORITY_MAX; priority++) {
        LIBBPF_OPTS(bpf_tc_opts, options, .prog_fd = program, .flags = BPF_TC_F_REPLACE,
                    .handle = HANDLE, .priority = priority);

        complaint_listen();
        result = bpf_tc_attach(&hook, &options);
        if (result == 0)
            *filter = (struct tc_filter){priority, options.prog_id};
        if (result != -EINVAL)
            break;
    }
    return result;
}

void tc_remove(int index, const struct tc_filter *filter)
{
    struct bpf_tc_hook hook = ingress_of(index);
    LIBBPF_OPTS(bpf_tc_opts, options, .handle = HANDLE, .priority = filter->priority);

    bpf_tc_detach(&hook, &options);
}
