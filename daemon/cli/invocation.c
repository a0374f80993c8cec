#include "cli/invocation.h"

#include <stdio.h>
#include <strings.h>

#include "base/text.h"

/* "help", a group, a verb, the operands, and one too many. */
enum { WORDS_MAX = OPERANDS_MAX + 4, NAMES_MAX = 64 };

struct words {
    const char *items[WORDS_MAX + 1]; /* ended by NULL */
    size_t count;
};

static int refuse_unknown(const char *what, const char *lead, struct slice typed,
                          const char *const *names, size_t count, struct error *error)
{
    const char *nearest = text_nearest(typed, names, count);

    error_describe(error, "unknown %s \"%s%.*s\"", what, lead, SLICE_PRINT(typed));
    if (nearest)
        error_describe(error, "%s; did you mean \"%s%s\"?", error->text, lead, nearest);
    return -EINVAL;
}

/* Reads "--name", "--name=value" or "--name value". Returns how many arguments that took. */
static int read_option(const char *argument, const char *next, struct invocation *invocation,
                       struct error *error)
{
    const char *names[OPTION_COUNT];
    const char *equals = strchr(argument, '=');
    const char *text = strcmp(argument, "-h") == 0 ? "help" : argument + strspn(argument, "-");
    struct slice name = {text, strcspn(text, "=")};
    size_t id = 0;

    for (; id < OPTION_COUNT && !slice_equal_fold(name, slice_of(command_options[id].name)); id++)
        names[id] = command_options[id].name;
    if (id == OPTION_COUNT)
        return refuse_unknown("option", "--", name, names, OPTION_COUNT, error);

    const struct command_option *option = &command_options[id];
    const char *value = !option->value ? "true" : equals ? equals + 1 : next;

    if (invocation->options[id] && id < OPTION_SOCKET)
        return error_set(error, EINVAL, "--%s is given twice", option->name);
    if (equals && !option->value)
        return error_set(error, EINVAL, "--%s takes no value", option->name);
    if (!value || (!equals && strncmp(value, "--", 2) == 0))
        return error_set(error, EINVAL, "--%s needs %s", option->name, option->help);
    invocation->options[id] = value;
    return option->value && !equals ? 2 : 1;
}

static int read_arguments(int count, char *const *arguments, struct invocation *invocation,
                          struct words *words, struct error *error)
{
    bool options_ended = false;

    for (int i = 1, taken; i < count; i += taken) {
        const char *argument = arguments[i];

        taken = 1;
        if (!options_ended && strcmp(argument, "--") == 0)
            options_ended = true;
        else if (!options_ended && argument[0] == '-' && argument[1])
            taken = read_option(argument, arguments[i + 1], invocation, error);
        else if (words->count < WORDS_MAX)
            words->items[words->count++] = argument;
        if (taken < 0)
            return taken;
    }
    return 0;
}

static int find_group(const char *word, struct invocation *invocation, struct error *error)
{
    const char *names[NAMES_MAX];
    size_t count = 0;

    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (strcasecmp(word, command->group) == 0) {
            invocation->group = command->group;
            return 0;
        }
        if (command_opens_group(command) && count < NAMES_MAX)
            names[count++] = command->group;
    }
    return refuse_unknown("command", "", slice_of(word), names, count, error);
}

/* `word` follows the group's name, and may be NULL. */
static int find_verb(const char *word, struct invocation *invocation, struct error *error)
{
    const struct command *plain = NULL;
    const char *names[NAMES_MAX];
    size_t count = 0;
    char lead[32];

    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (strcmp(command->group, invocation->group) != 0)
            continue;
        if (!command->verb)
            plain = command;
        else if (word && strcasecmp(word, command->verb) == 0)
            invocation->command = command;
        else if (count < NAMES_MAX)
            names[count++] = command->verb;
    }
    if (!invocation->command && (!word || count == 0))
        invocation->command = plain;
    if (invocation->command || invocation->options[OPTION_HELP])
        return 0;
    if (!word)
        return error_set(error, EINVAL, "\"%s\" needs a second word", invocation->group);
    snprintf(lead, sizeof lead, "%s ", invocation->group);
    return refuse_unknown("command", lead, slice_of(word), names, count, error);
}

static bool is_among(const char *choices, const char *word)
{
    for (struct slice rest = slice_of(choices); rest.length;)
        if (slice_equal_fold(slice_cut(&rest, ' '), slice_of(word)))
            return true;
    return false;
}

static int read_operands(const char *const *words, struct invocation *invocation,
                         struct error *error)
{
    const struct command *command = invocation->command;
    size_t count = 0;

    /* A word too many is not quoted, since it may be a key. */
    for (; words[count]; count++) {
        if (count == OPERANDS_MAX || !command->operands[count])
            return error_set(error, EINVAL, "too many arguments; quote any that has a space");
        invocation->operands[count] = words[count];
    }
    if (count < command->required_operands)
        return error_set(error, EINVAL, "the %s is missing", command->operands[count]);
    if (count > 0 && command->choices && !is_among(command->choices, words[0]))
        return error_set(error, EINVAL, "the %s \"%s\" is not one of: %s", command->operands[0],
                         words[0], command->choices);
    return 0;
}

static int refuse_options(const char *complaint, unsigned options, struct error *error)
{
    const char *separator = " ";

    error_describe(error, "%s", complaint);
    for (unsigned id = 0; id < OPTION_COUNT; id++) {
        if (!(options & OPTION_BIT(id)))
            continue;
        error_describe(error, "%s%s--%s", error->text, separator, command_options[id].name);
        separator = __builtin_popcount(options >> id) > 2 ? ", " : " or ";
    }
    return -EINVAL;
}

static int check_options(const struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    unsigned given = 0;

    for (unsigned id = 0; id < OPTION_SOCKET; id++)
        given |= invocation->options[id] ? OPTION_BIT(id) : 0;
    if (given & ~command_own_options(command))
        return refuse_options("this command does not take", given & ~command_own_options(command),
                              error);
    if (__builtin_popcount(given & command->one_of) > 1)
        return refuse_options("give only one of", given & command->one_of, error);
    if (command->one_of && !(given & command->one_of))
        return refuse_options("this command needs", command->one_of, error);
    if (command->any_of && !(given & command->any_of))
        return refuse_options("this command needs", command->any_of, error);
    return 0;
}

int invocation_parse(int count, char *const *arguments, struct invocation *invocation,
                     struct error *error)
{
    struct words words = {0};
    const char *const *word = words.items;
    int result = read_arguments(count, arguments, invocation, &words, error);

    if (result != 0 || invocation->options[OPTION_VERSION])
        return result;
    if (*word && strcasecmp(*word, "help") == 0)
        invocation->options[OPTION_HELP] = *word++;
    if (!*word && invocation->options[OPTION_HELP])
        return 0;

    result = find_group(*word ? *word++ : commands[0].group, invocation, error);
    if (result == 0)
        result = find_verb(*word, invocation, error);
    if (result != 0 || invocation->options[OPTION_HELP])
        return result;
    result = read_operands(invocation->command->verb ? word + 1 : word, invocation, error);
    return result == 0 ? check_options(invocation, error) : result;
}
