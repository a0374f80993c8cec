/* Every script works alike: it gathers the words typed so far that are not options or their values,
 * and looks them up in a list of cases. Only the syntax differs. */
#include "cli/completion.h"

#include <stdio.h>
#include <strings.h>

/* A case offers this in place of file names. */
#define FILES "FILE"

struct shell {
    const char *name;
    const char *start;  /* up to the list of the options that take a value */
    const char *middle; /* from there to the cases */
    const char *case_start, *case_wildcard, *case_middle, *case_end;
    const char *end;
};

#define BOURNE_SCAN(words)                                                                         \
    "'\n    for word in " words "; do\n"                                                           \
    "        if [[ $word == = ]]; then continue\n"                                                 \
    "        elif [[ -n $option ]]; then option=\n"                                                \
    "        elif [[ \"$valued \" == *\" $word \"* ]]; then option=$word\n"                        \
    "        elif [[ $word != -* ]]; then typed+=\"$word \"\n"                                     \
    "        fi\n    done\n    case $typed in\n"

#define BOURNE_LOCALS "    local word option='' typed='' offers='' valued='"
#define BOURNE_CASES "        '", "'*", ") offers='", "' ;;\n"

static const struct shell shells[] = {
    {"bash", "_sluicectl() {\n" BOURNE_LOCALS, BOURNE_SCAN("\"${COMP_WORDS[@]:1:COMP_CWORD-1}\""),
     BOURNE_CASES,
     "    esac\n    word=${COMP_WORDS[COMP_CWORD]}\n    COMPREPLY=()\n"
     "    if [[ $option == --socket || -z $option && $offers == *" FILES "* && $word != -* ]]\n"
     "    then\n        compopt -o default 2>/dev/null\n"
     "    elif [[ -z $option ]]; then\n"
     "        mapfile -t COMPREPLY < <(compgen -W \"${offers/" FILES "/}\" -- \"$word\")\n"
     "    fi\n}\ncomplete -F _sluicectl sluicectl\n"},
    {"zsh", "#compdef sluicectl\n_sluicectl() {\n" BOURNE_LOCALS,
     BOURNE_SCAN("\"${(@)words[2,CURRENT-1]}\""), BOURNE_CASES,
     "    esac\n"
     "    if [[ $option == --socket || -z $option && $offers == *" FILES "* && $PREFIX != -* ]]\n"
     "    then\n        _files\n"
     "    elif [[ -z $option ]]; then\n        compadd -- ${=offers/" FILES "/}\n    fi\n}\n"
     "if [[ $funcstack[1] == _sluicectl ]]; then _sluicectl; else compdef _sluicectl sluicectl; "
     "fi\n"},
    {"fish",
     "function __sluicectl\n    set -l option\n    set -l typed ''\n    set -l offers\n"
     "    set -l valued",
     "\n    for word in (commandline -opc)[2..-1]\n"
     "        if test -n \"$option\"\n            set option\n"
     "        else if contains -- $word $valued\n            set option $word\n"
     "        else if not string match -q -- '-*' $word\n            set typed \"$typed$word \"\n"
     "        end\n    end\n    switch $typed\n",
     "        case '", "*'", "\n            set offers ", "\n",
     "    end\n    if test -n \"$option\"\n        set offers\n    end\n"
     "    if test \"$option\" = --socket; or contains -- " FILES " $offers\n"
     "        __fish_complete_path (commandline -ct)\n    end\n"
     "    string match -v -- " FILES " $offers\nend\n"
     "complete -c sluicectl -f -a '(__sluicectl)'\n"},
};

static void print_options(unsigned options)
{
    for (unsigned id = 0; id < OPTION_COUNT; id++)
        if (options & OPTION_BIT(id))
            printf(" --%s", command_options[id].name);
}

static void print_command_case(const struct shell *shell, const struct command *command)
{
    bool takes_file = command->operands[0] && strcmp(command->operands[0], "file") == 0;

    printf("%s%s %s%s%s%s%s", shell->case_start, command->group, command->verb ? command->verb : "",
           command->verb ? " " : "", shell->case_wildcard, shell->case_middle,
           takes_file ? FILES : "");
    fputs(command->choices ? command->choices : "", stdout);
    print_options(command_own_options(command) | GLOBAL_OPTIONS);
    fputs(shell->case_end, stdout);
}

/* Offers the group's verbs, if it has any. */
static void print_group_case(const struct shell *shell, const struct command *first)
{
    const struct command *end = first + 1;

    while (end < commands + command_count && !command_opens_group(end))
        end++;
    if (!end[-1].verb)
        return;
    printf("%s%s '%s", shell->case_start, first->group, shell->case_middle);
    for (const struct command *command = first; command < end; command++)
        if (command->verb)
            printf(" %s", command->verb);
    fputs(shell->case_end, stdout);
}

static void print_script(const struct shell *shell)
{
    unsigned valued = 0;

    for (unsigned id = 0; id < OPTION_COUNT; id++)
        valued |= command_options[id].value ? OPTION_BIT(id) : 0;
    fputs(shell->start, stdout);
    print_options(valued);
    printf("%s%s'%s", shell->middle, shell->case_start, shell->case_middle);
    for (size_t i = 0; i < command_count; i++)
        if (command_opens_group(&commands[i]))
            printf(" %s", commands[i].group);
    print_options(GLOBAL_OPTIONS);
    fputs(shell->case_end, stdout);

    for (size_t i = 0; i < command_count; i++)
        if (command_opens_group(&commands[i]))
            print_group_case(shell, &commands[i]);
    /* Backwards, so that "shadow reset" is tried before "shadow". */
    for (size_t i = command_count; i > 0; i--)
        print_command_case(shell, &commands[i - 1]);
    fputs(shell->end, stdout);
}

int completion_print(const struct invocation *invocation, UNUSED struct client *client,
                     UNUSED struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (strcasecmp(invocation->operands[0], shells[i].name) == 0)
            print_script(&shells[i]);
    return 0;
}
