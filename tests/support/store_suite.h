/* The tests that every backend must pass. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "support/store_rig.h"

#include <cmocka.h>

struct store_fixture {
    const char *name;
    /* Before each test: points the options at a store with nothing in it. May be NULL. */
    void (*prepare)(struct store_options *options);
};

/* Returns the number of tests that failed. */
int store_suite_run(const struct store_fixture *fixture);

/* For tests of one backend, whose state is then a struct store_rig, open or not yet. */
int store_test_create(void **state);
int store_test_open(void **state);
int store_test_destroy(void **state);

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, store_test_open, store_test_destroy)
#define CLOSED_STORE_TEST(name)                                                                    \
    cmocka_unit_test_setup_teardown(name, store_test_create, store_test_destroy)

/* The suite's parts. */
int store_suite_limits(const char *name);
int store_suite_accounts(const char *name);
int store_suite_access(const char *name);
int store_suite_overrides(const char *name);
