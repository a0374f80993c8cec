#include "cli/command.h"

#include "cli/completion.h"
#include "cli/help.h"
#include "cli/run.h"

#define WITH(name) OPTION_BIT(OPTION_##name)

#define SCOPES (WITH(PLAN) | WITH(ACCOUNT) | WITH(ROUTE) | WITH(KERNEL))
#define SCOPE_SYNOPSIS "(--plan P | --account A | --route MATCH | --kernel)"
#define CALLERS (WITH(ACCOUNT) | WITH(KEY) | WITH(ADDRESS))
#define CALLER_SYNOPSIS "(--account A | --key K | --address IP)"
#define TERMS (WITH(FOR) | WITH(REASON))
#define TERMS_SYNOPSIS "[--for TIME] [--reason TEXT]"

const struct command_option command_options[OPTION_COUNT] = {
    [OPTION_ADDRESS] = {"address", "IP", "the address of a client"},
    [OPTION_KEY] = {"key", "K", "a key, its id, sha256:HEX, or - to read it from standard input"},
    [OPTION_PLAN] = {"plan", "P", "the name of a plan"},
    [OPTION_ACCOUNT] = {"account", "A", "the name of an account"},
    [OPTION_ROUTE] = {"route", "MATCH", "a route, as limit list names it"},
    [OPTION_KERNEL] = {"kernel", NULL, "the packet filter"},
    [OPTION_RATE] = {"rate", "R", "a rate, such as 10/min or 1/15s"},
    [OPTION_BURST] = {"burst", "N", "the size of a bucket"},
    [OPTION_FOR] = {"for", "TIME", "how long it lasts, such as 10m or 2d; otherwise for good"},
    [OPTION_REASON] = {"reason", "TEXT", "a note of up to 200 bytes"},
    [OPTION_HOST] = {"host", "HOST", "the Host header of the request"},
    [OPTION_SOCKET] = {"socket", "PATH",
                       "the control socket; otherwise SLUICE_SOCKET or " DEFAULT_SOCKET},
    [OPTION_JSON] = {"json", NULL, "print JSON, for scripts"},
    [OPTION_HELP] = {"help", NULL, "describe a command, with examples"},
    [OPTION_VERSION] = {"version", NULL, "print the version"},
};

/* clang-format off */
const struct command commands[] = {
    {"status", NULL, "", "Show the state of the daemon, its store and the kernel filter",
     "This is the default command. It lists the overrides that hide a value in the file.",
     "sluicectl\nsluicectl --json status | jq .store.healthy",
     .run = run_call, "GET", "/v1/status", .view = view_status},
    {"top", NULL, "", "Watch what passes, is refused and is dropped, and who causes it",
     "With --json, or into a pipe, it prints one frame.", "sluicectl top",
     .run = run_top},
    {"reload", NULL, "", "Load the configuration again",
     "Counters and connections are kept, and a file with an error changes nothing. It names the "
     "changes that take a restart, and the overrides that hide a value in the file.",
     "sluicectl reload",
     .run = run_call, "POST", "/v1/reload", .view = view_reload},
    {"explain", NULL, "(--address IP | --key K) [--host HOST] [METHOD PATH]",
     "Say why a caller passes, is refused or is dropped, and how to undo it",
     "It asks both layers and charges nothing. Give both --address and --key for a customer at a "
     "known address. Without a path it shows every limit that counts the caller.",
     "sluicectl explain --address 203.0.113.9 POST /api/create\n"
     "sluicectl explain --key - GET /v1/links < key.txt",
     {"method", "path"}, .any_of = WITH(ADDRESS) | WITH(KEY), .optional = WITH(HOST),
     .run = run_call, "GET", "/v1/explain", .view = view_explanation},

    {"shadow", NULL, "", "Report who would have been refused but for shadow mode",
     "It covers this node, since it started or since shadow reset.", "sluicectl shadow",
     .run = run_call, "GET", "/v1/shadow", .view = view_shadow},
    {"shadow", "reset", "", "Empty that report, as after a change of limits", NULL,
     "sluicectl shadow reset",
     .run = run_call, "DELETE", "/v1/shadow", "the shadow report is empty\n"},

    {"account", "set", "NAME --plan P", "Create an account, or move it to another plan",
     "What it has used is kept.", "sluicectl account set acme --plan pro",
     {"account"}, 1, .one_of = WITH(PLAN),
     .run = run_call, "PUT", "/v1/accounts/{account}", "{account} is on the plan {plan}\n"},
    {"account", "show", "NAME", "Show the plan, keys and limits of an account", NULL,
     "sluicectl account show acme", {"account"}, 1,
     .run = run_call, "GET", "/v1/accounts/{account}", .view = view_account},
    {"account", "list", "", "List every account", NULL, "sluicectl account list",
     .run = run_list, "GET", "/v1/accounts", .view = view_accounts},
    {"account", "remove", "NAME", "Remove an account, revoke its keys and drop its overrides", NULL,
     "sluicectl account remove acme", {"account"}, 1,
     .run = run_call, "DELETE", "/v1/accounts/{account}", "removed {account} and its keys\n"},
    {"account", "import", "FILE", "Add or update accounts and keys from JSON Lines",
     "A line is like {\"account\":\"acme\",\"plan\":\"pro\",\"keys\":[\"sha256:HEX\"]}. FILE may "
     "be gzipped, or - for standard input, and holds up to 256 MiB. Accounts and keys that it "
     "does not name stay as they are. If any line is bad, nothing is imported.",
     "sluicectl account import accounts.jsonl", {"file"}, 1,
     .run = run_import, "POST", "/v1/import/accounts",
     "imported {accounts#account} and {keys#key}\n"},
    {"account", "export", "", "Print every account in the form that import reads", NULL,
     "sluicectl account export | gzip > accounts.jsonl.gz",
     .run = run_export, "GET", "/v1/export/accounts"},

    {"key", "add", "ACCOUNT [KEY|-]", "Give an account a key",
     "Without KEY it makes one and prints it, this once: only its SHA-256 is stored. KEY may be "
     "sha256:HEX, or - for standard input, which keeps it out of the shell's history.",
     "sluicectl key add acme\nsluicectl key add acme - < key.txt", {"account", "key"}, 1,
     .run = run_call, "POST", "/v1/accounts/{account}/keys",
     "[{key}|{account} has the key {id}]\n"},
    {"key", "list", "ACCOUNT", "List the ids and hashes of the keys of an account", NULL,
     "sluicectl key list acme", {"account"}, 1,
     .run = run_call, "GET", "/v1/accounts/{account}/keys", .view = view_keys},
    {"key", "revoke", "KEY_OR_ID", "Revoke a key",
     "An id is the first 8 or more hex digits of the hash, as key list shows it.",
     "sluicectl key revoke 9f86d081884c\nsluicectl key revoke - < leaked.txt", {"key"}, 1,
     .run = run_call, "POST", "/v1/revocations", "revoked the key {id}[ of {account}]\n"},

    {"limit", "list", "", "List the limits in force, and every override", NULL,
     "sluicectl limit list",
     .run = run_list, "GET", "/v1/limits", .view = view_limits},
    {"limit", "set", "NAME " SCOPE_SYNOPSIS " [--rate R] [--burst N] [--for TIME]",
     "Override the numbers of a limit",
     "It replaces any earlier override of that limit and scope, and outlasts reloads and restarts. "
     "An override for an account beats one for its plan.",
     "sluicectl limit set links --account acme --rate 50/s --burst 500\n"
     "sluicectl limit set create --route /api/create --rate 2/min --for 1h\n"
     "sluicectl limit set newcomers --kernel --rate 2000/s --for 30m",
     {"limit"}, 1, .one_of = SCOPES, .any_of = WITH(RATE) | WITH(BURST), .optional = WITH(FOR),
     .run = run_call, "PUT", "/v1/limits/{limit}",
     "{limit} of " VIEW_SCOPE " is now " VIEW_RULE "[, for {remaining_s}]\n"},
    {"limit", "reset", "NAME " SCOPE_SYNOPSIS, "Drop an override", NULL,
     "sluicectl limit reset links --account acme", {"limit"}, 1, .one_of = SCOPES,
     .run = run_call, "DELETE", "/v1/limits/{limit}",
     "{limit} of " VIEW_SCOPE " is no longer overridden\n"},

    {"usage", "show", CALLER_SYNOPSIS, "Show what a caller has used and has left", NULL,
     "sluicectl usage show --account acme\nsluicectl usage show --address 203.0.113.9",
     .one_of = CALLERS, .run = run_call, "GET", "/v1/usage", .view = view_usage},
    {"usage", "reset", CALLER_SYNOPSIS, "Forget what a caller has used",
     "It resets all that usage show lists. It lifts no ban.",
     "sluicectl usage reset --account acme",
     .one_of = CALLERS, .run = run_call, "DELETE", "/v1/usage", "reset the usage of {limits#limit}\n"},

    {"ban", "add", "PREFIX " TERMS_SYNOPSIS, "Ban an address or a prefix, in both layers", NULL,
     "sluicectl ban add 198.51.100.0/24 --for 10m --reason \"link spam\"",
     {"prefix"}, 1, .optional = TERMS,
     .run = run_call, "POST", "/v1/bans", "banned {prefix} [for {remaining_s}|for good]\n"},
    {"ban", "remove", "PREFIX", "Lift a ban", "The strikes of an automatic ban go with it.",
     "sluicectl ban remove 203.0.113.9", {"prefix"}, 1,
     .run = run_call, "DELETE", "/v1/bans", "lifted the ban of {prefix}\n"},
    {"ban", "list", "", "List the bans in force", NULL, "sluicectl ban list",
     .run = run_list, "GET", "/v1/bans", .view = view_bans},
    {"ban", "import", "FILE " TERMS_SYNOPSIS, "Ban every address and prefix of a block list",
     "The list has one a line, with comments after #, ; or //. FILE may be gzipped, or - for "
     "standard input, and holds up to 256 MiB. If any line is bad, nothing is imported. A ban "
     "that stands is never shortened.",
     "sluicectl ban import blocklist.txt.gz --for 2d --reason \"daily list\"",
     {"file"}, 1, .optional = TERMS,
     .run = run_import, "POST", "/v1/import/bans", 
     "imported {bans#ban}[, of which {unchanged} stood already]\n"},

    {"allow", "add", "PREFIX " TERMS_SYNOPSIS,
     "Exempt a prefix from bans, kernel limits and per-address limits", "An allow beats any ban.",
     "sluicectl allow add 198.51.100.7 --reason office", {"prefix"}, 1, .optional = TERMS,
     .run = run_call, "POST", "/v1/allows", "allowed {prefix} [for {remaining_s}|for good]\n"},
    {"allow", "remove", "PREFIX", "Remove an allow", NULL, "sluicectl allow remove 198.51.100.7",
     {"prefix"}, 1,
     .run = run_call, "DELETE", "/v1/allows", "removed the allow of {prefix}\n"},
    {"allow", "list", "", "List the allows in force, apart from those in the file", NULL,
     "sluicectl allow list",
     .run = run_list, "GET", "/v1/allows", .view = view_allows},

    {"completion", NULL, "SHELL", "Print the completion script for bash, zsh or fish", NULL,
     "source <(sluicectl completion bash)\nsluicectl completion fish | source",
     {"shell"}, 1, "bash zsh fish", .run = completion_print},
    {"manual", NULL, "", "Print the manual page", NULL, "sluicectl manual | man -l -",
     .run = help_print_manual},
};
/* clang-format on */

const size_t command_count = COUNT_OF(commands);
