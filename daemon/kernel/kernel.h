/* The packet filter: loads the BPF program, attaches it, and keeps its maps in step.
 *
 * Unless a function says otherwise, any thread may call it. Times are on the wall clock. */
#pragma once

#include "base/address.h"
#include "limit/rate.h"

#define KERNEL_INTERFACES_MAX 16
#define KERNEL_PORTS_MAX 64

enum kernel_mode { KERNEL_AUTO, KERNEL_XDP, KERNEL_XDP_GENERIC, KERNEL_TC };

enum kernel_limit {
    KERNEL_CONNECTIONS,
    KERNEL_PACKETS,
    KERNEL_PREFIX_CONNECTIONS,
    KERNEL_NEWCOMERS,
    KERNEL_LIMIT_COUNT
};

struct kernel_bucket {
    enum { KERNEL_BUCKET_DEFAULT, KERNEL_BUCKET_SET, KERNEL_BUCKET_OFF } state;
    struct rate rate; /* if set; a count of 0 keeps the default rate */
    uint32_t burst;   /* if set; 0 means the rate's number */
};

/* What can change while the filter runs. It is copied. */
struct kernel_settings {
    struct kernel_bucket limits[KERNEL_LIMIT_COUNT];
    /* The most that any HTTP limit in force allows one client. The defaults rise with these. */
    uint32_t http_peak_per_s;
    uint32_t http_peak_burst;
    bool shadow;
    unsigned ipv6_prefix;
    const uint16_t *ports;
    size_t port_count;
    /* The file's `allow` and `trusted_proxies`, which are never dropped. */
    const struct prefix *exempt;
    size_t exempt_count;
};

enum kernel_list { KERNEL_BANS, KERNEL_ALLOWS };

struct kernel_list_change {
    enum kernel_list list;
    struct prefix prefix;
    int64_t until_us; /* INT64_MAX for good; 0 takes the entry off the list */
};

struct kernel;

/* Loads the program and sizes its maps. Attaches nothing and starts no thread. This is the only
 * call that needs more than the capabilities that kernel_needed_capabilities() lists. */
int kernel_open(const struct kernel_settings *settings, struct kernel **kernel,
                struct error *error);

/* A mask of 1 << CAP_…, for kernel_attach() with these arguments and for all that follows. */
uint64_t kernel_needed_capabilities(const char *const *interfaces, size_t interface_count,
                                    enum kernel_mode mode);

/* Attaches to every interface, or to none. `inherited` holds what kernel_export_links() gave the
 * process that is being replaced; those links switch to our program without a gap. Takes over the
 * descriptors. Fill the lists first, so that every ban holds from the first packet. */
int kernel_attach(struct kernel *kernel, const char *const *interfaces, size_t interface_count,
                  enum kernel_mode mode, const int *inherited, size_t inherited_count,
                  struct error *error);

/* The descriptors that a successor needs: our XDP links and, if they leave room, the table of
 * served addresses. They stay ours. Returns how many. */
size_t kernel_export_links(struct kernel *kernel, int descriptors[static KERNEL_INTERFACES_MAX]);

/* After a successor has attached: stops tending the interfaces, and detaches nothing on closing. */
void kernel_abandon(struct kernel *kernel);

/* After a successor has failed and gone: puts our program back wherever it had put its own. */
void kernel_take_back(struct kernel *kernel);

/* Call a few times a second from one thread: follows interfaces that come back, and clock steps. */
void kernel_tend(struct kernel *kernel);

/* Detaches and frees. Accepts NULL. */
void kernel_close(struct kernel *kernel);

/* A failure changes nothing. */
int kernel_configure(struct kernel *kernel, const struct kernel_settings *settings,
                     struct error *error);

/* Applies all of the changes, or none. Entries end on time without further calls. */
int kernel_change_lists(struct kernel *kernel, const struct kernel_list_change *changes,
                        size_t count, struct error *error);

/* Says that a request from this address was served. Cheap enough for every request. */
void kernel_note_served(struct kernel *kernel, const struct address *address);
