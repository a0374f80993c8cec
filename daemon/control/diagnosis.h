/* What `explain` has concluded about a caller, and how that is put in words. */
#pragma once

#include "control/survey.h"
#include "kernel/status.h"

#define DIAGNOSIS_BANS_MAX 8

struct diagnosis {
    enum packet_outcome drop; /* a pass, such as OUTCOME_UNJUDGED, unless the kernel drops it */
    enum problem problem;
    bool shadow;               /* so neither takes effect */
    int64_t wait_us;           /* until it ends, or STORE_FOREVER; 0 if waiting does not help */
    const struct route *route; /* or NULL */
    bool has_request;
    struct allowance refuser;                /* with PROBLEM_OVER_LIMIT */
    struct kernel_limit_status kernel_limit; /* the one that drops it, if one does */
    struct prefix bans[DIAGNOSIS_BANS_MAX];
    size_t ban_count;
};

/* The limit that drops packets with this outcome, or KERNEL_LIMIT_COUNT. */
enum kernel_limit diagnosis_kernel_limit(enum packet_outcome outcome);

/* Writes `verdict`, `reason`, `status`, `retry_after_s`, `summary` and `remedies`. */
void diagnosis_put(struct call *call, const struct diagnosis *diagnosis);
