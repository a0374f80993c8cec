/* Counts the BPF objects in the kernel. bpftool does far more for that, which takes an emulated
 * guest too long. */
#include <bpf/bpf.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>

static void print_count(const char *name, int (*next_id)(__u32, __u32 *))
{
    unsigned count = 0;

    for (__u32 id = 0; next_id(id, &id) == 0;)
        count++;
    if (errno != ENOENT)
        err(1, "cannot list the %s", name);
    printf("%s %u\n", name, count);
}

int main(void)
{
    print_count("maps", bpf_map_get_next_id);
    print_count("programs", bpf_prog_get_next_id);
    print_count("links", bpf_link_get_next_id);
    return 0;
}
