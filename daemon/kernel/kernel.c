#include "kernel/kernel.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "kernel/rules.h"
#include "kernel/state.h"
#include "kernel/tables.h"

/* The tables are swept once in this time. */
#define SWEEP_NS (20 * FILTER_NS_PER_S)

int kernel_open(const struct kernel_settings *settings, struct kernel **kernel, struct error *error)
{
    struct kernel *opened = calloc(1, sizeof *opened);

    if (!opened)
        return error_no_memory(error);
    pthread_mutex_init(&opened->configure_lock, NULL);
    pthread_mutex_init(&opened->lock, NULL);

    int result = program_load(&opened->program, error);

    if (result == 0)
        result = lists_open(&opened->lists, &opened->program, error);
    if (result == 0)
        result = kernel_configure(opened, settings, error);
    if (result < 0) {
        kernel_close(opened);
        return result;
    }
    opened->slices_forgotten = program_now_ns(&opened->program) / (SWEEP_NS / TABLES_SLICES);
    *kernel = opened;
    return 0;
}

uint64_t kernel_needed_capabilities(const char *const *interfaces, size_t interface_count,
                                    enum kernel_mode mode)
{
    bool may_use_tc = mode == KERNEL_AUTO || mode == KERNEL_TC;
    struct tc_filter stale;

    /* An earlier daemon's filter has to be removed, whatever the mode is now. */
    for (size_t i = 0; !may_use_tc && i < interface_count; i++)
        may_use_tc = tc_find((int)if_nametoindex(interfaces[i]), &stale);
    return (uint64_t)may_use_tc << CAP_NET_ADMIN | (uint64_t)program_needs_cap_bpf() << CAP_BPF;
}

static void release_interfaces(struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->interface_count; i++)
        interface_release(&kernel->interfaces[i], !kernel->abandoned);
    kernel->interface_count = 0;
}

void kernel_close(struct kernel *kernel)
{
    if (!kernel)
        return;
    release_interfaces(kernel);
    lists_close(&kernel->lists);
    program_close(&kernel->program);
    free(kernel->exempt);
    free(kernel);
}

/* Before anything is attached, so that a misspelt name disturbs nothing. */
static int open_interfaces(struct kernel *kernel, const char *const *names, size_t count,
                           enum kernel_mode mode, struct error *error)
{
    if (count > KERNEL_INTERFACES_MAX)
        return error_set(error, EINVAL, "kernel.interfaces: at most %d can be named",
                         KERNEL_INTERFACES_MAX);
    for (size_t i = 0; i < count; i++) {
        struct interface *interface = &kernel->interfaces[i];
        int result = interface_open(interface, names[i], mode, &kernel->program, error);

        for (size_t j = 0; result == 0 && j < i; j++) {
            if (kernel->interfaces[j].index == interface->index)
                result = error_set(error, EINVAL, "this interface is named twice");
        }
        if (result < 0)
            return error_locate(error, result, "kernel.interfaces: \"%s\"", names[i]);
        kernel->interface_count++;
    }
    return 0;
}

/* Sets the link that it takes to -1. */
static int attach_interface(struct interface *interface, int *links, size_t link_count,
                            struct error *error)
{
    int inherited = -1;

    for (size_t i = 0; inherited < 0 && i < link_count; i++) {
        if (links[i] >= 0 && interface_can_inherit(interface, links[i])) {
            inherited = links[i];
            links[i] = -1;
        }
    }
    int result = interface_attach(interface, inherited, error);

    if (result < 0)
        return error_locate(error, result, "kernel.interfaces: \"%s\"", interface->status.name);
    return 0;
}

int kernel_attach(struct kernel *kernel, const char *const *interfaces, size_t interface_count,
                  enum kernel_mode mode, const int *inherited, size_t inherited_count,
                  struct error *error)
{
    int links[KERNEL_INTERFACES_MAX];
    size_t link_count = 0;

    for (size_t i = 0; i < MIN(inherited_count, COUNT_OF(links)); i++) {
        if (tables_inherit_served(&kernel->program, inherited[i]))
            close(inherited[i]);
        else
            links[link_count++] = inherited[i];
    }
    pthread_mutex_lock(&kernel->lock);
    int result = open_interfaces(kernel, interfaces, interface_count, mode, error);

    for (size_t i = 0; result == 0 && i < interface_count; i++)
        result = attach_interface(&kernel->interfaces[i], links, link_count, error);
    if (result < 0)
        release_interfaces(kernel);
    pthread_mutex_unlock(&kernel->lock);
    for (size_t i = 0; i < link_count; i++) {
        if (links[i] >= 0)
            close(links[i]);
    }
    return result;
}

size_t kernel_export_links(struct kernel *kernel, int descriptors[static KERNEL_INTERFACES_MAX])
{
    size_t count = 0;

    pthread_mutex_lock(&kernel->lock);
    for (size_t i = 0; i < kernel->interface_count; i++) {
        if (kernel->interfaces[i].link >= 0)
            descriptors[count++] = kernel->interfaces[i].link;
    }
    pthread_mutex_unlock(&kernel->lock);
    if (count < KERNEL_INTERFACES_MAX)
        descriptors[count++] = kernel->program.served_table;
    return count;
}

void kernel_abandon(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->lock);
    kernel->abandoned = true;
    pthread_mutex_unlock(&kernel->lock);
}

void kernel_take_back(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->lock);
    kernel->abandoned = false;
    for (size_t i = 0; i < kernel->interface_count; i++)
        interface_take_back(&kernel->interfaces[i]);
    pthread_mutex_unlock(&kernel->lock);
}

void kernel_tend(struct kernel *kernel)
{
    int64_t due = program_now_ns(&kernel->program) / (SWEEP_NS / TABLES_SLICES);
    struct error error;

    if (program_set_clock(&kernel->program, &error) < 0)
        log_warning_rarely("%s", error.text);
    for (int64_t slice = MAX(kernel->slices_forgotten, due - TABLES_SLICES); slice < due; slice++)
        tables_forget(&kernel->program, (size_t)slice % TABLES_SLICES);
    kernel->slices_forgotten = due;
    lists_tidy(&kernel->lists);

    pthread_mutex_lock(&kernel->lock);
    for (size_t i = 0; !kernel->abandoned && i < kernel->interface_count; i++)
        interface_tend(&kernel->interfaces[i]);
    pthread_mutex_unlock(&kernel->lock);
}

static int compare_prefixes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct prefix));
}

/* Adds before it removes, so that a proxy whose prefix is rewritten is exempt throughout. */
static int replace_exempt(struct kernel *kernel, const struct prefix *wanted, size_t count,
                          struct error *error)
{
    struct prefix *sorted = calloc(count + 1, sizeof *sorted);
    struct list_edit *edits = calloc(count + kernel->exempt_count + 1, sizeof *edits);
    size_t edit_count = 0;
    int result = sorted && edits ? 0 : error_no_memory(error);

    if (result == 0) {
        for (size_t i = 0; i < count; i++) {
            sorted[i] = wanted[i];
            edits[edit_count++] = (struct list_edit){LIST_EXEMPT, wanted[i], INT64_MAX};
        }
        qsort(sorted, count, sizeof *sorted, compare_prefixes);
        for (size_t i = 0; i < kernel->exempt_count; i++) {
            if (!bsearch(&kernel->exempt[i], sorted, count, sizeof *sorted, compare_prefixes))
                edits[edit_count++] = (struct list_edit){LIST_EXEMPT, kernel->exempt[i], 0};
        }
        result = lists_edit(&kernel->lists, edits, edit_count, error);
    }
    free(edits);
    free(result == 0 ? kernel->exempt : sorted);
    if (result == 0) {
        kernel->exempt = sorted;
        kernel->exempt_count = count;
    }
    return result;
}

int kernel_configure(struct kernel *kernel, const struct kernel_settings *settings,
                     struct error *error)
{
    struct kernel_limit_status limits[KERNEL_LIMIT_COUNT];
    int result = rules_resolve(settings, kernel->program.tick_ns, limits, error);

    if (result < 0)
        return result;
    pthread_mutex_lock(&kernel->configure_lock);
    result = replace_exempt(kernel, settings->exempt, settings->exempt_count, error);
    if (result == 0) {
        pthread_mutex_lock(&kernel->lock);
        rules_publish(&kernel->program, settings, limits);
        memcpy(kernel->limits, limits, sizeof limits);
        for (size_t i = 0; i < settings->port_count; i++)
            kernel->ports[i] = settings->ports[i];
        kernel->port_count = settings->port_count;
        kernel->ipv6_prefix = settings->ipv6_prefix;
        pthread_mutex_unlock(&kernel->lock);
    }
    pthread_mutex_unlock(&kernel->configure_lock);
    return result;
}

int kernel_change_lists(struct kernel *kernel, const struct kernel_list_change *changes,
                        size_t count, struct error *error)
{
    struct list_edit *edits = calloc(count + 1, sizeof *edits);

    if (!edits)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        edits[i] = (struct list_edit){changes[i].list == KERNEL_BANS ? LIST_BAN : LIST_ALLOW,
                                      changes[i].prefix, changes[i].until_us};
    }
    int result = lists_edit(&kernel->lists, edits, count, error);

    free(edits);
    return result;
}

void kernel_note_served(struct kernel *kernel, const struct address *address)
{
    tables_note_served(&kernel->program, address);
}
