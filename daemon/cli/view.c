#include "cli/view.h"

#include "cli/template.h"

#define OVERRIDES                                                                                  \
    {"  {limit}\t" VIEW_SCOPE "\t" VIEW_RULE "\t[{?unused}matches nothing in the file|"            \
     "hides {file_rate}, burst {file_burst}|hides {file_rate}|in force]"                           \
     "[, for another {remaining_s}]\n",                                                            \
     "overrides", .heading = "\noverrides:\n"},                                                    \
    {                                                                                              \
        .text = "[  and {overrides_left_out} more; see sluicectl limit list\n]"                    \
    }

const struct view_part view_status[] = {
    {.text = "sluiced {version}, up {uptime_s}, {workers#worker}"
             "[{?shadow}, in SHADOW mode: nothing is refused or dropped|, enforcing]\n"
             "  config\t{config}[; waiting for a restart: {needs_restart}]\n"},
    {"  listen\t{address}  {mode}[{?tls}, TLS][{?proxy_protocol}, PROXY protocol]\n",
     .list = "listeners"},
    {.text = "[  monitor\t{monitor}\n]"
             "  requests\t{requests.passed} passed, {requests.refused} refused"
             "[ ({requests.refusals})][, {requests.shadowed} let through by shadow]; "
             "{connections#open connection}\n"
             "  store\t{store.kind}, [{?store.healthy}healthy|FAILING][: {store.problem}]"
             "[; {store.failures#failure}][; {store.degraded_decisions#degraded decision}]\n"
             "  holds\t{store.accounts#account}, {store.keys#key}, {store.bans#ban}, "
             "{store.allows#allow}, {store.counters#counter}\n"},
    {"  kernel\t{name}: [{mode}|NOT ATTACHED][{?up}|, link down][ ({why})]\n", "kernel.interfaces",
     .empty = "  kernel\tno interfaces, so the daemon works alone\n"},
    {"  packets\tports {ports}: {passed} passed, {dropped} dropped[ ({drops})]"
     "[, {shadowed} let through by shadow ({shadowed_drops})]\n",
     .list = "kernel"},
    OVERRIDES,
    {0},
};

const struct view_part view_reload[] = {
    {.text = "reloaded {config}\n[these changes take a restart: {needs_restart}\n]"},
    OVERRIDES,
    {0},
};

const struct view_part view_shadow[] = {
    {.text = "{would_refuse} of {requests#request} since {since} would have been refused\n"},
    {"{count}\t{route}\t{reason}\t{limit}\n", "limits",
     .heading = "\nCOUNT\tROUTE\tREASON\tLIMIT\n"},
    {"{count}\t{last}\t{route}\t[{limit}|{reason}]\t{plan}\t{kind} {caller}\n", "callers",
     .heading = "\nCOUNT\tLAST\tROUTE\tWHY\tPLAN\tCALLER\n"},
    {.text = "[and {unlisted#request} of callers that are not listed\n]"},
    {0},
};

const struct view_part view_explanation[] = {
    {.text = "{summary}\n"},
    {"  {list}\t{prefix}[{?automatic}  automatic:| ][ {reason}| no reason given]"
     "[ ({repeat})][, ends in {remaining_s}]\n",
     .list = "access"},
    {.text = "[  exempt\tlisted in `{exempt}` in the configuration\n]"
             "[  key\t{key}  {key_status}\n]"
             "[  account\t{account}, on the plan {plan}\n|  plan\t{plan}\n]"
             "[  route\t{route}\n|{?path}  route\tnone matches, so no limit applies\n]"},
    {"  {limit}\t" VIEW_RULE ", per {per}[{?overridden} (overridden)][{?shadow} (shadow)]: "
     "{remaining} left[, next in {more_in_s}]\n",
     .list = "limits"},
    {"  kernel\t{limit} {rate}, burst {burst}: {remaining} left[, next in {more_in_s}]\n",
     .list = "kernel.limits"},
    {"{purpose} with: {command}\n", .list = "remedies"},
    {0},
};

const struct view_part view_account[] = {
    {.text = "account\t{account}\nplan\t{plan}\n"},
    {"key\t{}\n", "keys", .empty = "key\tnone\n"},
    {"limit\t{limit}: " VIEW_RULE ", per {per}[{?overridden} (overridden)]\n", .list = "limits"},
    {0},
};

const struct view_part view_accounts[] = {
    {"{account}\t{plan}\t{key_count}\n", "accounts", "ACCOUNT\tPLAN\tKEYS\n", "no accounts\n"},
    {0},
};

const struct view_part view_keys[] = {
    {"{id}\t{hash}\n", "keys", "ID\tHASH\n", "no keys\n"},
    {0},
};

const struct view_part view_limits[] = {
    {"{limit}\t" VIEW_SCOPE "\t{per}\t{kind}\t[{rate}|{?off}off|-]\t{burst}\t"
     "[{?unused}matches nothing in the file|{?overridden}{?file_burst}in place of {file_rate}, "
     "burst {file_burst}|{?overridden}in place of {file_rate}|{?overridden}yes|-]"
     "[, for another {remaining_s}]\n",
     "limits", "LIMIT\tSCOPE\tPER\tKIND\tRATE\tBURST\tOVERRIDE\n", "no limits\n"},
    {0},
};

const struct view_part view_usage[] = {
    {"{limit}\t" VIEW_SCOPE "\t{per}[ {key}]\t" VIEW_RULE "[{?overridden} (overridden)]\t{used}\t"
     "{remaining}\t[{full_in_s}|-]\n",
     "limits", "LIMIT\tSCOPE\tPER\tRULE\tUSED\tLEFT\tFULL IN\n", "no limit counts this caller\n"},
    {0},
};

const struct view_part view_bans[] = {
    {"{prefix}\t{since}\t[{remaining_s}|never]\t[{?automatic}automatic: ]{reason}\n", "bans",
     "PREFIX\tSINCE\tENDS IN\tREASON\n", "no bans\n"},
    {0},
};

const struct view_part view_allows[] = {
    {"{prefix}\t{since}\t[{remaining_s}|never]\t{reason}\n", "allows",
     "PREFIX\tSINCE\tENDS IN\tREASON\n", "no allows\n"},
    {0},
};

/* An object stands for a list of itself, so that a part can depend on its being there. */
static void render_list(struct buffer *text, const struct view_part *part, const cJSON *list)
{
    const cJSON *item;

    if (cJSON_IsObject(list)) {
        template_expand(text, part->text, list);
        return;
    }
    buffer_append(text, slice_of(list && list->child ? part->heading : part->empty));
    cJSON_ArrayForEach (item, list)
        template_expand(text, part->text, item);
}

void view_render(struct buffer *text, const struct view_part *view, const cJSON *reply)
{
    for (const struct view_part *part = view; part->text; part++)
        render_list(text, part, template_find(reply, slice_of(part->list)));
}
