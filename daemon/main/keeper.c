#include "main/keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"

enum { ASK_FILES = 'f', ASK_SUCCESSOR = 's' };

/* The keeper loads the configuration, and sends each file as it reads it. The daemon loads the
 * same bytes, so it asks for the same files in the same order. */
struct file_notice {
    int64_t result; /* the file's length, or a negative errno */
    int64_t is_end;
};

static bool transmit(int channel, const void *bytes, size_t length)
{
    return length == 0 || send(channel, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

static bool receive(int channel, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = recv(channel, (char *)bytes + done, length - done, 0);

        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

static int read_and_send(void *context, const char *path, struct buffer *contents)
{
    int channel = *(int *)context;
    size_t before = contents->length;
    int result = policy_read_file(NULL, path, contents);
    struct slice file = slice_after(buffer_slice(contents), result < 0 ? contents->length : before);
    struct file_notice notice = {.result = result < 0 ? result : (int64_t)file.length};

    if (!transmit(channel, &notice, sizeof notice) || !transmit(channel, file.data, file.length))
        _exit(EXIT_SUCCESS);
    return result;
}

static void send_files(int channel, struct policy_source source)
{
    const struct policy *policy = NULL;
    struct error error;

    source.read = read_and_send;
    source.context = &channel;
    policy_load(&source, &policy, &error);
    policy_release(policy);
    transmit(channel, &(struct file_notice){.is_end = 1}, sizeof(struct file_notice));
}

static void start_successor(const char *program, char *const *arguments)
{
    static char takeover[] = "--takeover";
    size_t count = 0;

    if (fork() != 0)
        return;
    while (arguments[count])
        count++;

    char **extended = calloc(count + 2, sizeof *extended);
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (extended) {
        memcpy(extended, arguments, count * sizeof *extended);
        if (strcmp(arguments[count - 1], takeover) != 0)
            extended[count] = takeover;
        execv(program, extended);
    }
    log_error("cannot start %s: %s", program, strerror(errno));
    _exit(EXIT_FAILURE);
}

static _Noreturn void serve(int channel, const struct policy_source *source, char *const *arguments)
{
    /* Unlike /proc/self/exe, this follows a symbolic link to wherever it points by then. */
    const char *program =
        (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    sigset_t all;

    /* Signals for the daemon often go to its whole group. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_IGN);
    prctl(PR_SET_NAME, "sluiced-keeper", 0, 0, 0);
    for (char request; receive(channel, &request, 1);) {
        if (request == ASK_FILES)
            send_files(channel, *source);
        else if (request == ASK_SUCCESSOR)
            start_successor(program, arguments);
    }
    _exit(EXIT_SUCCESS);
}

int keeper_spawn(const struct policy_source *source, char *const *arguments, struct keeper *keeper,
                 struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot start the keeper process");

    pid_t process = fork();
    int result = process < 0 ? error_from_errno(error, "cannot start the keeper process") : 0;

    if (process <= 0)
        close(ends[0]);
    if (process == 0)
        serve(ends[1], source, arguments);
    close(ends[1]);
    if (process > 0)
        *keeper = (struct keeper){ends[0], process};
    return result;
}

struct reading {
    int channel;
    bool ended;
};

static int receive_file(void *context, const char *path UNUSED, struct buffer *contents)
{
    struct reading *reading = context;
    struct file_notice notice;

    reading->ended =
        reading->ended || !receive(reading->channel, &notice, sizeof notice) || notice.is_end;
    if (reading->ended)
        return -EPIPE;
    for (int64_t left = notice.result; left > 0;) {
        char piece[4096];
        size_t length = MIN((size_t)left, sizeof piece);

        if (!receive(reading->channel, piece, length))
            return -EPIPE;
        buffer_append(contents, (struct slice){piece, length});
        left -= (int64_t)length;
    }
    return contents->failed ? -ENOMEM : (int)MIN(notice.result, 0);
}

static int ask(const struct keeper *keeper, char request, struct error *error)
{
    if (transmit(keeper->channel, &request, 1))
        return 0;
    return error_set(error, EPIPE,
                     "the sluiced-keeper process has gone; start sluiced again with --takeover");
}

int keeper_load_policy(const struct keeper *keeper, const struct policy_source *source,
                       const struct policy **policy, struct error *error)
{
    struct reading reading = {.channel = keeper->channel};
    struct policy_source through_keeper = *source;
    int result = ask(keeper, ASK_FILES, error);

    if (result < 0)
        return result;
    through_keeper.read = receive_file;
    through_keeper.context = &reading;
    result = policy_load(&through_keeper, policy, error);
    while (!reading.ended) {
        CLEANUP(buffer_free) struct buffer unwanted = {0};

        receive_file(&reading, NULL, &unwanted);
    }
    return result;
}

int keeper_start_successor(const struct keeper *keeper, struct error *error)
{
    return ask(keeper, ASK_SUCCESSOR, error);
}

void keeper_dismiss(struct keeper *keeper)
{
    if (keeper->process == 0)
        return;
    close(keeper->channel);
    waitpid(keeper->process, NULL, 0);
    keeper->process = 0;
}
