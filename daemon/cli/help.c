#include "cli/help.h"

#include "cli/columns.h"

#define PURPOSE "control a running Sluice rate limiter"
#define EXIT_STATUS "The exit status is 0 on success, 1 on failure and 2 on bad usage."

enum { LINE_WIDTH = 80 };

static void append_name(struct buffer *text, const struct command *command)
{
    buffer_printf(text, "%s%s%s", command->group, command->verb ? " " : "",
                  command->verb ? command->verb : "");
}

static void append_synopsis(struct buffer *text, const struct command *command)
{
    append_name(text, command);
    buffer_printf(text, "%s%s\n", command->synopsis[0] ? " " : "", command->synopsis);
}

static void append_wrapped(struct buffer *text, const char *paragraph)
{
    size_t width = 0;

    for (struct slice rest = slice_of(paragraph); rest.length;) {
        struct slice word = slice_cut(&rest, ' ');

        if (width && width + 1 + word.length > LINE_WIDTH) {
            buffer_append(text, SLICE("\n"));
            width = 0;
        }
        buffer_printf(text, "%s%.*s", width ? " " : "", SLICE_PRINT(word));
        width += word.length + (width > 0);
    }
    buffer_append(text, SLICE("\n"));
}

static void append_options(struct buffer *text, unsigned options)
{
    buffer_append(text, SLICE("\noptions:\n"));
    for (unsigned id = 0; id < OPTION_COUNT; id++) {
        const struct command_option *option = &command_options[id];

        if (options & OPTION_BIT(id))
            buffer_printf(text, "  --%s %s\t%s\n", option->name, option->value ? option->value : "",
                          option->help);
    }
}

static bool is_meant(const struct invocation *invocation, const struct command *command)
{
    if (invocation->command)
        return command == invocation->command;
    return !invocation->group || strcmp(invocation->group, command->group) == 0;
}

static void append_usage(struct buffer *text, const struct invocation *invocation)
{
    const char *lead = "usage:";

    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (!is_meant(invocation, command))
            continue;
        buffer_printf(text, "%6s sluicectl ", lead);
        append_synopsis(text, command);
        lead = "";
    }
}

static void append_summaries(struct buffer *text, const struct invocation *invocation)
{
    buffer_append(text, SLICE("\ncommands:\n"));
    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (!is_meant(invocation, command))
            continue;
        buffer_append(text, SLICE("  "));
        append_name(text, command);
        buffer_printf(text, "\t%s\n", command->summary);
    }
}

static void append_examples(struct buffer *text, const struct invocation *invocation)
{
    buffer_append(text, SLICE("\nexamples:\n"));
    for (const struct command *command = commands; command < commands + command_count; command++)
        for (struct slice rest = slice_of(command->examples);
             rest.length && is_meant(invocation, command);) {
            struct slice line = slice_cut(&rest, '\n');

            buffer_printf(text, "  %.*s\n", SLICE_PRINT(line));
        }
}

void help_print(const struct invocation *invocation)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const struct command *command = invocation->command;

    if (invocation->group)
        append_usage(&text, invocation);
    else
        buffer_append(&text, SLICE("usage: sluicectl [--socket PATH] [--json] [COMMAND]\n"));
    if (command) {
        buffer_printf(&text, "\n%s.\n", command->summary);
        if (command->details)
            append_wrapped(&text, command->details);
    } else {
        append_summaries(&text, invocation);
    }
    append_options(&text, GLOBAL_OPTIONS | (command ? command_own_options(command) : 0));
    if (invocation->group)
        append_examples(&text, invocation);
    else
        buffer_append(&text, SLICE("\nFor a command's arguments and examples: sluicectl ban add "
                                   "--help\n" EXIT_STATUS "\n"));
    columns_print(buffer_slice(&text), stdout);
}

void help_print_usage(const struct invocation *invocation, FILE *stream)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    if (invocation->group)
        append_usage(&text, invocation);
    else
        buffer_append(&text, SLICE("sluicectl --help lists the commands\n"));
    columns_print(buffer_slice(&text), stream);
}

/* Left alone, roff would set these as a hyphen and a closing quote, which no shell reads. */
static void print_roff(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '-')
            fputs("\\-", stdout);
        else if (text.data[i] == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(text.data[i]);
    }
}

static void append_manual_entry(struct buffer *page, const struct command *command)
{
    buffer_append(page, SLICE(".TP\n\\fB"));
    append_name(page, command);
    buffer_printf(page, "\\fR %s\n%s.\n", command->synopsis, command->summary);
    if (command->details)
        buffer_printf(page, "%s\n", command->details);
    buffer_printf(page, ".IP\n.EX\n%s\n.EE\n", command->examples);
}

int help_print_manual(UNUSED const struct invocation *invocation, UNUSED struct client *client,
                      struct error *error)
{
    CLEANUP(buffer_free) struct buffer page = {0};

    buffer_append(&page,
                  SLICE(".TH SLUICECTL 1 \"\" \"Sluice " SLUICE_VERSION "\"\n.nh\n.ad l\n"
                        ".SH NAME\nsluicectl - " PURPOSE "\n"
                        ".SH SYNOPSIS\n\\fBsluicectl\\fR [--socket PATH] [--json] [COMMAND]\n"
                        ".SH DESCRIPTION\nA change that has been acknowledged is durable, "
                        "and applies to the next request.\n.SH COMMANDS\n"));
    for (size_t i = 0; i < command_count; i++)
        append_manual_entry(&page, &commands[i]);
    buffer_append(&page, SLICE(".SH OPTIONS\n"));
    for (const struct command_option *option = command_options;
         option < command_options + OPTION_COUNT; option++)
        buffer_printf(&page, ".TP\n\\fB--%s\\fR %s\n%s\n", option->name,
                      option->value ? option->value : "", option->help);
    buffer_append(&page, SLICE(".SH ENVIRONMENT\n.TP\n.B SLUICE_SOCKET\nThe control socket, unless "
                               "--socket names it.\n.SH \"EXIT STATUS\"\n" EXIT_STATUS "\n"
                               ".SH \"SEE ALSO\"\n.BR sluiced (8)\n"));
    print_roff(buffer_slice(&page));
    return page.failed ? error_no_memory(error) : 0;
}
