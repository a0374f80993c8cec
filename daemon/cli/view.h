/* How each reply looks to a person: a list of parts, in the language of cli/template.h. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* A view ends with a part that has no text. */
struct view_part {
    const char *text;
    const char *list;    /* the array whose every item gets the text; NULL for the reply itself */
    const char *heading; /* before its first item; or NULL */
    const char *empty;   /* in place of no items; or NULL */
};

void view_render(struct buffer *text, const struct view_part *view, const cJSON *reply);

extern const struct view_part view_status[], view_reload[], view_shadow[], view_explanation[];
extern const struct view_part view_account[], view_accounts[], view_keys[];
extern const struct view_part view_limits[], view_usage[], view_bans[], view_allows[];

/* The numbers of a limit, in any reply that has one. */
#define VIEW_RULE "[{rate}|{?off}off|the usual rate][ {kind}][, burst {burst}]"
#define VIEW_SCOPE "{scope}[ {target}]"
