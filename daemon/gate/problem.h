/* What each reason for a refusal is called, by operators and by clients. */
#pragma once

#include "gate/gate.h"

struct problem_description {
    const char *name;   /* for metrics and logs, such as "over_limit"; no two are alike */
    struct slice title; /* the status in words */
    struct slice code;
    struct slice message; /* needs no escaping in JSON, like `code` */
    unsigned status;
    bool closes; /* the connection cannot carry another request */
};

/* PROBLEM_NONE has the name "none" and nothing else. */
const struct problem_description *problem_describe(enum problem problem);
