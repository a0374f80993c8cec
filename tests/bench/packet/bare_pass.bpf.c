/* The floor for XDP on a veth. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("xdp")
int bare_pass(struct xdp_md *context __attribute__((unused)))
{
    return XDP_PASS;
}
