#include "support/store_suite.h"

static const struct store_fixture *running;

int store_test_create(void **state)
{
    struct store_rig *rig = rig_create();

    if (running && running->prepare)
        running->prepare(&rig->options);
    *state = rig;
    return 0;
}

int store_test_open(void **state)
{
    store_test_create(state);
    rig_open(*state);
    return 0;
}

int store_test_destroy(void **state)
{
    rig_destroy(*state);
    return 0;
}

int store_suite_run(const struct store_fixture *fixture)
{
    running = fixture;

    int failures = store_suite_limits(fixture->name);
    failures += store_suite_accounts(fixture->name);
    failures += store_suite_access(fixture->name);
    failures += store_suite_overrides(fixture->name);
    running = NULL;
    return failures;
}
