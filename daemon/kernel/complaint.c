#include "kernel/complaint.h"

#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define KERNEL_SAYS "libbpf: Kernel error message: "

static _Thread_local char complaint[160];

PRINTF_LIKE(2, 0)
static int hear(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (strcmp(format, KERNEL_SAYS "%s\n") == 0)
        return snprintf(complaint, sizeof complaint, "%s", va_arg(arguments, const char *));
    if (level == LIBBPF_WARN && getenv("SLUICE_BPF_DEBUG"))
        return vfprintf(stderr, format, arguments);
    return 0;
}

static void install(void)
{
    libbpf_set_print(hear);
}

void complaint_listen(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, install);
    complaint[0] = '\0';
}

const char *complaint_text(int result)
{
    return complaint[0] ? complaint : strerror(-result);
}
