#include "kernel/interface.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "kernel/complaint.h"

#ifndef ARPHRD_RAWIP
#define ARPHRD_RAWIP 519
#endif

PRINTF_LIKE(2, 3)
static void say_why(struct interface *interface, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(interface->status.why, sizeof interface->status.why, format, arguments);
    va_end(arguments);
}

/* Reads the index, the state and the kind of link. */
static int look_up(struct interface *interface, struct error *error)
{
    struct ifreq index = {0};
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    memcpy(index.ifr_name, interface->status.name, sizeof index.ifr_name);
    struct ifreq flags = index, hardware = index;
    int result = 0;

    if (probe < 0 || ioctl(probe, SIOCGIFINDEX, &index) || ioctl(probe, SIOCGIFFLAGS, &flags) ||
        ioctl(probe, SIOCGIFHWADDR, &hardware))
        result = errno == ENODEV
                     ? error_set(error, ENODEV, "there is no such interface; `ip link` lists them")
                     : error_from_errno(error, "cannot look the interface up");
    if (probe >= 0)
        close(probe);
    if (result < 0)
        return result;

    unsigned type = hardware.ifr_hwaddr.sa_family;

    interface->index = index.ifr_ifindex;
    interface->status.up = (flags.ifr_flags & IFF_UP) && (flags.ifr_flags & IFF_RUNNING);
    interface->has_ethernet = type == ARPHRD_ETHER || type == ARPHRD_LOOPBACK;
    if (!interface->has_ethernet && type != ARPHRD_NONE && type != ARPHRD_RAWIP &&
        type != ARPHRD_PPP)
        return error_set(error, EPROTONOSUPPORT,
                         "its link type (%u) is neither Ethernet nor plain IP; name another", type);
    return 0;
}

int interface_open(struct interface *interface, const char *name, enum kernel_mode wanted,
                   const struct program *program, struct error *error)
{
    *interface =
        (struct interface){.status.mode = wanted, .program = program, .wanted = wanted, .link = -1};
    if (!slice_to_string((struct slice){name, strlen(name)}, interface->status.name, IF_NAMESIZE))
        return error_set(error, ENODEV, "an interface's name has at most %d characters",
                         IF_NAMESIZE - 1);
    return look_up(interface, error);
}

/* The index is 0 once the interface has gone. */
static struct bpf_link_info describe_link(int link)
{
    struct bpf_link_info info;
    uint32_t length = sizeof info;

    memset(&info, 0, sizeof info);
    if (bpf_obj_get_info_by_fd(link, &info, &length) < 0 || info.type != BPF_LINK_TYPE_XDP)
        info.xdp.ifindex = 0;
    return info;
}

bool interface_can_inherit(const struct interface *interface, int link)
{
    return interface->wanted != KERNEL_TC &&
           describe_link(link).xdp.ifindex == (uint32_t)interface->index;
}

static int inherit_xdp(struct interface *interface, int link, struct error *error)
{
    uint32_t generic_id = 0;

    if (bpf_link_update(link, interface->program->xdp, NULL) < 0) {
        int result = error_from_errno(error, "cannot take over the running daemon's XDP link");

        close(link);
        return result;
    }
    bpf_xdp_query_id(interface->index, XDP_FLAGS_SKB_MODE, &generic_id);
    interface->link = link;
    interface->status.mode = generic_id ? KERNEL_XDP_GENERIC : KERNEL_XDP;
    if ((generic_id != 0) != (interface->wanted == KERNEL_XDP_GENERIC))
        say_why(interface, "kept from before the upgrade; a restart changes the mode");
    return 0;
}

/* Creating a link yields only a number. Asked the same through netlink, the kernel says why. */
static const char *ask_why_not_xdp(const struct interface *interface, uint32_t mode, int result)
{
    int program = interface->program->xdp;
    LIBBPF_OPTS(bpf_xdp_attach_opts, only_ours, .old_prog_fd = program);

    if (result == -EBUSY || result == -EEXIST)
        return "another XDP program is attached";
    complaint_listen();
    if (bpf_xdp_attach(interface->index, program, mode | XDP_FLAGS_UPDATE_IF_NOEXIST, NULL) == 0)
        bpf_xdp_detach(interface->index, mode, &only_ours);
    return complaint_text(result);
}

static int attach_xdp(struct interface *interface, enum kernel_mode mode, struct error *error)
{
    uint32_t flags = mode == KERNEL_XDP ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE;
    LIBBPF_OPTS(bpf_link_create_opts, options, .flags = flags);
    const char *kind = mode == KERNEL_XDP ? "native" : "generic";

    if (!interface->has_ethernet)
        return error_set(error, EPROTONOSUPPORT, "no %s XDP: the link has no Ethernet header",
                         kind);

    int link = bpf_link_create(interface->program->xdp, interface->index, BPF_XDP, &options);

    if (link < 0)
        return error_set(error, -link, "no %s XDP: %s", kind,
                         ask_why_not_xdp(interface, flags, link));
    interface->link = link;
    interface->status.mode = mode;
    return 0;
}

static int attach_tc(struct interface *interface, struct error *error)
{
    const struct program *program = interface->program;
    int result = tc_attach(interface->index, interface->has_ethernet ? program->tc : program->tc_ip,
                           &interface->filter);

    if (result < 0)
        return error_set(error, -result, "no TC filter: %s; %s", complaint_text(result),
                         result == -EPERM ? "start as root or with CAP_NET_ADMIN"
                                          : "it needs the sch_ingress and cls_bpf modules");
    interface->status.mode = KERNEL_TC;
    return 0;
}

static int attach_afresh(struct interface *interface, struct error *error)
{
    enum kernel_mode wanted = interface->wanted;
    struct error refusal;

    if (wanted == KERNEL_TC)
        return attach_tc(interface, error);

    int result = attach_xdp(interface, wanted == KERNEL_AUTO ? KERNEL_XDP : wanted, &refusal);

    if (result == 0)
        return 0;
    if (wanted != KERNEL_AUTO)
        return error_set(error, -result, "%s; set kernel.mode to \"auto\" to fall back on TC",
                         refusal.text);
    say_why(interface, "%s", refusal.text);
    result = attach_tc(interface, error);
    return result < 0 ? error_locate(error, result, "%s", refusal.text) : 0;
}

int interface_attach(struct interface *interface, int inherited, struct error *error)
{
    struct tc_filter stale;

    interface->status.why[0] = '\0';
    int result =
        inherited >= 0 ? inherit_xdp(interface, inherited, error) : attach_afresh(interface, error);

    interface->status.attached = result == 0;
    if (interface->link >= 0 && tc_find(interface->index, &stale))
        tc_remove(interface->index, &stale);
    return result;
}

/* A successor's program in our place counts as attached, so that we do not fight over it. */
static bool is_still_attached(const struct interface *interface)
{
    struct tc_filter present;

    if (interface->link >= 0)
        return describe_link(interface->link).xdp.ifindex == (uint32_t)interface->index;
    return tc_find(interface->index, &present);
}

void interface_tend(struct interface *interface)
{
    struct interface before = *interface;
    struct error error;
    int result = look_up(interface, &error);

    /* Such as being out of descriptors, which says nothing about the interface. */
    if (result < 0 && result != -ENODEV && result != -EPROTONOSUPPORT)
        return;
    if (before.status.attached) {
        if (result == 0 && interface->index == before.index && is_still_attached(interface))
            return;
        interface_release(&before, true);
        interface->link = -1;
        interface->status.attached = false;
        log_warning("%s: the packet filter is no longer attached", interface->status.name);
    }
    if (result == 0)
        result = interface_attach(interface, -1, &error);
    if (result == 0) {
        log_info("%s: the packet filter is attached again (%s)", interface->status.name,
                 kernel_mode_name(interface->status.mode));
    } else if (result == -ENODEV) {
        interface->status.up = false;
        say_why(interface, "the interface is gone; waiting for it to come back");
    } else {
        say_why(interface, "%s", error.text);
    }
}

void interface_take_back(struct interface *interface)
{
    struct error error;

    if (interface->link >= 0)
        bpf_link_update(interface->link, interface->program->xdp, NULL);
    else if (interface->status.attached && attach_tc(interface, &error) < 0)
        log_warning("%s: %s", interface->status.name, error.text);
}

void interface_release(struct interface *interface, bool remove)
{
    struct tc_filter present;

    if (interface->link >= 0)
        close(interface->link);
    else if (remove && interface->status.attached && tc_find(interface->index, &present) &&
             present.program_id == interface->filter.program_id)
        tc_remove(interface->index, &present);
    interface->link = -1;
    interface->status.attached = false;
}
