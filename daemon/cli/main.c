/* sluicectl: controls a running daemon through its socket. */
#include <locale.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/help.h"

enum { EXIT_BAD_USAGE = 2 };

static void report(const struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    text_append_printable(&text, slice_of(error->text));
    fprintf(stderr, "sluicectl: %.*s\n", SLICE_PRINT(buffer_slice(&text)));
}

static int run(const struct invocation *invocation, struct error *error)
{
    struct client client = {.json = invocation->options[OPTION_JSON] != NULL};
    const char *socket_path = invocation->options[OPTION_SOCKET];

    if (!socket_path)
        socket_path = getenv("SLUICE_SOCKET");
    if (!socket_path || (!socket_path[0] && !invocation->options[OPTION_SOCKET]))
        socket_path = DEFAULT_SOCKET;

    int result = client_open(&client, socket_path, error);
    if (result == 0)
        result = invocation->command->run(invocation, &client, error);
    client_close(&client);
    return result;
}

int main(int count, char **arguments)
{
    struct invocation invocation = {0};
    struct error error;
    int result = 0;

    setlocale(LC_CTYPE, "C.UTF-8");
    if (invocation_parse(count, arguments, &invocation, &error) != 0) {
        report(&error);
        help_print_usage(&invocation, stderr);
        return EXIT_BAD_USAGE;
    }
    if (invocation.options[OPTION_VERSION])
        puts("sluicectl " SLUICE_VERSION);
    else if (invocation.options[OPTION_HELP])
        help_print(&invocation);
    else
        result = run(&invocation, &error);

    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = error_set(&error, EIO, "cannot write all of the output; is its disk full?");
    if (result != 0)
        report(&error);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
