#include "support/redis_server.h"
#include "support/store_suite.h"

int main(void)
{
    redis_server_start();

    int failures = store_suite_run(&(struct store_fixture){"Redis store", redis_server_prepare});

    redis_server_stop();
    return failures != 0;
}
