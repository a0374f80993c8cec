#include "support/store_suite.h"

int main(void)
{
    return store_suite_run(&(struct store_fixture){.name = "embedded store"}) != 0;
}
