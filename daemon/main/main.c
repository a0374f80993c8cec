/* sluiced: reads the command line, then checks the configuration or runs the daemon. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "main/daemon.h"

enum { EXIT_USAGE = 2, OVERRIDES_MAX = 32 };

static const char usage[] =
    "Usage: sluiced --config FILE [OPTION]...\n"
    "Limits the rate of requests to an HTTP API. Runs in the foreground, and logs to stderr.\n"
    "\n"
    "  -c, --config FILE       the configuration: JSON, with comments\n"
    "      --check             check the configuration and its certificates, and exit\n"
    "      --listen ADDRESS    listen here, in place of the file's \"listen\"; may be repeated\n"
    "      --upstream ADDRESS  forward here, in place of the file's \"upstream\"; may be repeated\n"
    "      --takeover          replace the daemon that runs on the same state folder, without\n"
    "                          dropping a request or a count\n"
    "  -h, --help              print this, and exit\n"
    "  -V, --version           print the version, and exit\n"
    "\n"
    "An ADDRESS is HOST:PORT or unix:PATH. SIGHUP reloads, SIGTERM finishes the requests in\n"
    "flight and exits, and SIGUSR2 starts the installed binary with --takeover.\n";

static int misuse(const char *complaint, const char *detail)
{
    log_error("%s%s; see sluiced --help", complaint, detail);
    return EXIT_USAGE;
}

int main(int argument_count, char **arguments)
{
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'}, {"check", no_argument, NULL, 'k'},
        {"listen", required_argument, NULL, 'l'}, {"upstream", required_argument, NULL, 'u'},
        {"takeover", no_argument, NULL, 't'},     {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},      {0}};
    const char *listen[OVERRIDES_MAX];
    const char *upstream[OVERRIDES_MAX];
    struct daemon_options options = {.source = {.listen = listen, .upstream = upstream},
                                     .arguments = arguments};
    struct policy_source *source = &options.source;
    bool checks = false;

    for (int option;
         (option = getopt_long(argument_count, arguments, "+:c:hV", known, NULL)) != -1;) {
        if (source->listen_count == OVERRIDES_MAX || source->upstream_count == OVERRIDES_MAX)
            return misuse("too many addresses for a command line", "");
        switch (option) {
        case 'c':
            source->path = optarg;
            break;
        case 'k':
            checks = true;
            break;
        case 'l':
            listen[source->listen_count++] = optarg;
            break;
        case 'u':
            upstream[source->upstream_count++] = optarg;
            break;
        case 't':
            options.takes_over = true;
            break;
        case 'h':
        case 'V':
            fputs(option == 'h' ? usage : "sluiced " SLUICE_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        default:
            return misuse(option == ':' ? "a value must follow " : "unknown option ",
                          arguments[optind - 1]);
        }
    }
    if (optind < argument_count)
        return misuse("unexpected argument ", arguments[optind]);
    if (!source->path)
        return misuse("--config FILE is required", "");

    struct error error;
    if ((checks ? daemon_check(source, &error) : daemon_run(&options, &error)) < 0) {
        log_info("%s", error.text);
        return EXIT_FAILURE;
    }
    if (checks)
        printf("%s is valid\n", source->path);
    return EXIT_SUCCESS;
}
