#include "support/redis_server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_US = 5000, POLLS_MAX = 4000 };

static char folder[] = "/tmp/sluice-redis-XXXXXX", url[64];
static pid_t server;
static redisContext *context;
static redisReply *last_reply;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "cannot %s\n", what);
        abort();
    }
}

void redis_server_start(void)
{
    const char *named = getenv("SLUICE_REDIS_SERVER"), *program = named ? named : "redis-server";
    const char *path = url + strlen("unix://");

    require(mkdtemp(folder), "make a folder for Redis");
    snprintf(url, sizeof url, "unix://%s/socket", folder);
    require((server = fork()) >= 0, "fork");
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execlp(program, program, "--port", "0", "--unixsocket", path, "--dir", folder, "--save", "",
               "--logfile", "/dev/null", NULL);
        _exit(EXIT_FAILURE);
    }
    for (int polls = 0; (context = redisConnectUnix(path)) && context->err; polls++) {
        require(polls < POLLS_MAX && waitpid(server, NULL, WNOHANG) == 0, "start redis-server");
        redisFree(context);
        usleep(POLL_US);
    }
}

void redis_server_stop(void)
{
    freeReplyObject(last_reply);
    redisFree(context);
    kill(server, SIGTERM);
    waitpid(server, NULL, 0);
    rmdir(folder);
}

void redis_server_prepare(struct store_options *options)
{
    /* A loaded machine must not pass for an outage. */
    static const struct store_redis_options redis = {
        .url = url, .timeout_ms = 20000, .on_failure = STORE_FAIL_REFUSE};

    redis_server_call("FLUSHALL");
    options->redis = &redis;
}

const redisReply *redis_server_call(const char *format, ...)
{
    va_list arguments;

    freeReplyObject(last_reply);
    va_start(arguments, format);
    last_reply = redisvCommand(context, format, arguments);
    va_end(arguments);
    require(last_reply && last_reply->type != REDIS_REPLY_ERROR, format);
    return last_reply;
}
