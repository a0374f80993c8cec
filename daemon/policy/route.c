/* Patterns form a tree: host, then segments, then one query parameter. All of its edges are in one
 * hash table, so a search costs the same however many routes there are.
 *
 * Some targets mean one thing to one server and another to the next. Each reading is searched, and
 * the request takes the one route among them that guards anything. Two such routes are an error. */
#include "policy/route.h"

#include "base/table.h"
#include "policy/route_table.h"

/* Different parameters of one request that routes ask for, and routes that it may or may not fit.
 */
enum { SEEN_MAX = 32, DOUBTFUL_MAX = 8 };

/* Bounds the work of reading one path again in other ways. */
enum { REREAD_BYTES_MAX = 64 * 1024 };

struct candidate {
    struct candidate *next; /* in file order */
    const struct route *route;
    struct slice method;
    size_t condition_count;
    const struct node *conditions[]; /* nodes of parameters' values */
};

struct node {
    struct table_node link;
    const struct node *parent;
    struct slice name;
    bool has_named_children;
    struct node *any;      /* after "*" */
    struct node *rest;     /* after "**" */
    struct node *by_query; /* its children are named by the value of a first parameter */
    struct candidate *first;
    struct candidate *last;
};

struct route_table {
    struct arena *arena;
    struct table edges;
    struct node any_host;
    struct node hosts;
    struct node parameters; /* names, and below them values */
};

/* The request's parameters that some route asks for. */
struct parameters_seen {
    bool is_read;
    size_t count;
    struct sighting {
        const struct node *node; /* of a value, or of a name that had a value no route asks for */
        bool is_certain;         /* every server would see this value and no other */
    } items[SEEN_MAX];
};

struct search {
    const struct route_table *table;
    struct slice method;
    const struct node *host; /* or NULL */
    bool is_ambiguous;
    const struct route *first; /* that certainly matches */
    size_t doubtful_count;
    const struct route *doubtful[DOUBTFUL_MAX];
    struct parameters_seen seen;
    struct path path;
};

/* Only the operator adds names, so the hash needs no key. It ignores case. */
static uint64_t hash_edge(const struct node *parent, struct slice name)
{
    uint64_t hash = (uintptr_t)parent;

    for (size_t i = 0; i < name.length; i++)
        hash = hash * 33 + ((uint8_t)name.data[i] | 0x20);
    hash *= UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static struct node *find_child(const struct route_table *table, const struct node *parent,
                               struct slice name)
{
    if (!parent->has_named_children)
        return NULL;
    for (struct table_node *link = table_find(&table->edges, hash_edge(parent, name)); link;
         link = table_find_next(link)) {
        struct node *node = CONTAINER_OF(link, struct node, link);

        if (node->parent == parent && slice_equal_fold(node->name, name))
            return node;
    }
    return NULL;
}

static void note_parameter(struct search *search, const struct node *node, bool is_certain)
{
    struct parameters_seen *seen = &search->seen;
    const struct node *name = node->parent == &search->table->parameters ? node : node->parent;
    bool is_new = true;

    for (size_t i = 0; i < seen->count; i++) {
        struct sighting *other = &seen->items[i];

        if (other->node == node)
            is_new = false;
        else if (other->node == name || other->node->parent == name)
            other->is_certain = is_certain = false;
    }
    if (is_new && seen->count == SEEN_MAX)
        search->is_ambiguous = true;
    else if (is_new)
        seen->items[seen->count++] = (struct sighting){node, is_certain};
}

/* Some servers trim a name or value, or cut it at a NUL. To PHP, "a.b[]" is "a_b". */
static const struct node *find_loosely(const struct route_table *table, const struct node *parent,
                                       char *bytes, size_t length)
{
    struct slice text = {bytes, length};

    text = slice_cut(&text, '\0');
    text = slice_trim(slice_cut(&text, '['));

    const struct node *node = find_child(table, parent, text);
    if (node || parent != &table->parameters)
        return node;
    for (size_t i = 0; i < length; i++)
        if (bytes[i] == '.' || bytes[i] == ' ')
            bytes[i] = '_';
    return find_child(table, parent, text);
}

static const struct node *find_decoded(const struct search *search, const struct node *parent,
                                       struct slice sent, bool *is_certain)
{
    char bytes[ROUTE_QUERY_BYTES_MAX + 1];
    size_t length = 0;

    while (sent.length && length < sizeof bytes) {
        char byte = query_take_byte(&sent);

        if (byte == ' ' && length == 0)
            *is_certain = false;
        else
            bytes[length++] = byte;
    }

    const struct node *node = find_child(search->table, parent, (struct slice){bytes, length});
    if (node)
        return node;
    *is_certain = false;
    return find_loosely(search->table, parent, bytes, length);
}

static void read_parameter(struct search *search, struct slice sent, bool is_certain)
{
    const struct node *name =
        find_decoded(search, &search->table->parameters, slice_cut(&sent, '='), &is_certain);

    if (name) {
        const struct node *value = find_decoded(search, name, sent, &is_certain);

        note_parameter(search, value ? value : name, is_certain);
    }
}

static void read_query(struct search *search)
{
    search->seen.is_read = true;
    for (struct slice query = search->path.query; query.length;) {
        struct slice parameter = slice_cut(&query, '&');

        read_parameter(search, parameter, true);
        /* Older servers also split at ";". */
        if (memchr(parameter.data, ';', parameter.length))
            while (parameter.length)
                read_parameter(search, slice_cut(&parameter, ';'), false);
    }
}

static bool method_fits(struct slice wanted, struct slice method)
{
    return wanted.length == 0 || slice_equal_fold(wanted, method) ||
           (slice_equal_fold(method, SLICE("HEAD")) && slice_equal_fold(wanted, SLICE("GET")));
}

static bool conditions_may_hold(const struct parameters_seen *seen,
                                const struct candidate *candidate, bool *is_certain)
{
    for (size_t i = 0; i < candidate->condition_count; i++) {
        size_t at = 0;

        while (at < seen->count && seen->items[at].node != candidate->conditions[i])
            at++;
        if (at == seen->count)
            return false;
        *is_certain = *is_certain && seen->items[at].is_certain;
    }
    return true;
}

static bool comes_first(const struct search *search, const struct route *route)
{
    return !search->first || route->index < search->first->index;
}

static void try_candidates(struct search *search, const struct node *node)
{
    for (const struct candidate *candidate = node ? node->first : NULL;
         candidate && comes_first(search, candidate->route); candidate = candidate->next) {
        bool is_certain = true;

        if (!method_fits(candidate->method, search->method) ||
            !conditions_may_hold(&search->seen, candidate, &is_certain))
            continue;
        if (is_certain)
            search->first = candidate->route;
        else if (search->doubtful_count == DOUBTFUL_MAX)
            search->is_ambiguous = true;
        else
            search->doubtful[search->doubtful_count++] = candidate->route;
    }
}

static void try_end(struct search *search, const struct node *node)
{
    try_candidates(search, node);
    if (!node->by_query)
        return;
    if (!search->seen.is_read)
        read_query(search);
    for (size_t i = 0; i < search->seen.count; i++) {
        const struct node *condition = search->seen.items[i].node;

        try_candidates(search, find_child(search->table, node->by_query, condition->name));
    }
}

static void walk(struct search *search, const struct node *node, size_t depth)
{
    for (; node; depth++) {
        if (node->rest)
            try_end(search, node->rest);
        if (depth == search->path.count) {
            try_end(search, node);
            return;
        }
        if (node->any)
            walk(search, node->any, depth + 1);
        node = find_child(search->table, node, search->path.segments[depth]);
    }
}

static bool guards_nothing(const struct route *route)
{
    return route->auth == AUTH_NONE && route->limits.count == 0 && route->upstream == 0 &&
           !route->redirect_https;
}

static void reconcile(struct search *search, const struct route **chosen, const struct route *route)
{
    if (!route || route == *chosen)
        return;
    if (!*chosen || (guards_nothing(*chosen) && !guards_nothing(route)))
        *chosen = route;
    else if (!guards_nothing(route))
        search->is_ambiguous = true;
}

/* Searches for the path as last read. */
static void search_path(struct search *search, const struct route **chosen)
{
    search->first = NULL;
    search->doubtful_count = 0;
    walk(search, &search->table->any_host, 0);
    walk(search, search->host, 0);
    reconcile(search, chosen, search->first);
    for (size_t i = 0; i < search->doubtful_count; i++)
        if (comes_first(search, search->doubtful[i]))
            reconcile(search, chosen, search->doubtful[i]);
}

static void search_begin(struct search *search, const struct route_table *table,
                         struct slice method, struct slice host)
{
    search->table = table;
    search->method = method;
    search->host = find_child(table, &table->hosts, host);
    search->is_ambiguous = false;
    search->seen.is_read = false;
    search->seen.count = 0;
}

/* A server treats ";" in one way at most. */
static bool is_possible(unsigned reading)
{
    unsigned ways =
        reading & (PATH_DROPS_PARAMETERS | PATH_DROPS_UNDECODED | PATH_ENDS_AT_SEMICOLON);

    return (ways & (ways - 1)) == 0;
}

int route_find(const struct route_table *table, struct slice method, struct slice host,
               struct slice target, const struct route **route)
{
    struct search search; /* too large to clear */
    const struct route *chosen = NULL;

    if (slice_equal(target, SLICE("*")) && slice_equal_fold(method, SLICE("OPTIONS")))
        target = SLICE("/");
    if (target.length == 0 || target.data[0] != '/' || !path_read(target, 0, &search.path) ||
        (table->hosts.has_named_children && !host_read(host, &host)))
        return -EINVAL;
    search_begin(&search, table, method, host);
    search_path(&search, &chosen);

    unsigned habits = search.path.habits;
    size_t reread_bytes = 0;
    for (unsigned reading = habits; reading; reading = (reading - 1) & habits) {
        if (!is_possible(reading))
            continue;
        reread_bytes += target.length - search.path.query.length;
        if (reread_bytes > REREAD_BYTES_MAX || !path_read(target, reading, &search.path))
            return -EINVAL;
        search_path(&search, &chosen);
    }
    if (search.is_ambiguous)
        return -EINVAL;
    *route = chosen;
    return 0;
}

struct route_table *route_table_create(struct arena *arena)
{
    struct route_table *table = arena_allocate(arena, 1, sizeof *table);

    if (table)
        table->arena = arena;
    return table;
}

void route_table_destroy(struct route_table *table)
{
    if (table)
        table_free(&table->edges, NULL, NULL);
}

static struct node *ensure_node(struct route_table *table, struct node **node)
{
    if (!*node)
        *node = arena_allocate(table->arena, 1, sizeof **node);
    return *node;
}

/* Passes on a `parent` of NULL, which stands for a failed allocation. */
static struct node *ensure_child(struct route_table *table, struct node *parent, struct slice name)
{
    struct node *node = parent ? find_child(table, parent, name) : NULL;

    if (node || !parent || !ensure_node(table, &node))
        return node;
    node->parent = parent;
    node->name = name;
    parent->has_named_children = true;
    return table_insert(&table->edges, &node->link, hash_edge(parent, name)) ? node : NULL;
}

static struct node *ensure_end(struct route_table *table, const struct pattern *pattern)
{
    struct node *node =
        pattern->host.length ? ensure_child(table, &table->hosts, pattern->host) : &table->any_host;

    for (size_t i = 0; node && i < pattern->segment_count; i++)
        node = pattern->segments[i].data ? ensure_child(table, node, pattern->segments[i])
                                         : ensure_node(table, &node->any);
    if (node && pattern->takes_rest)
        node = ensure_node(table, &node->rest);
    if (node && pattern->query_count)
        node = ensure_child(table, ensure_node(table, &node->by_query), pattern->query[0].value);
    return node;
}

/* Searches for a request that only as wide a pattern could match: no name equals an empty one, and
 * only "**" matches both at a path's end and past the longest pattern. */
static const struct route *find_cover(const struct route_table *table,
                                      const struct pattern *pattern,
                                      const struct candidate *candidate)
{
    struct search search = {0};
    const struct route *cover = NULL;
    size_t longest = pattern->takes_rest ? COUNT_OF(search.path.segments) : pattern->segment_count;

    search_begin(&search, table, pattern->method, pattern->host);
    search.seen.is_read = true;
    for (size_t i = 0; i < candidate->condition_count; i++)
        note_parameter(&search, candidate->conditions[i], true);
    for (size_t i = 0; i < pattern->segment_count; i++)
        search.path.segments[i] = pattern->segments[i];
    for (size_t count = pattern->segment_count; count <= longest; count++) {
        search.path.count = count;
        cover = NULL;
        search_path(&search, &cover);
        if (!cover)
            break;
    }
    return cover;
}

bool route_table_add(struct route_table *table, const struct pattern *pattern,
                     const struct route *route, const struct route **hidden_by)
{
    struct candidate *candidate =
        arena_allocate(table->arena, 1, sizeof *candidate + pattern->query_count * sizeof(void *));
    struct node *node = ensure_end(table, pattern);

    if (!candidate || !node)
        return false;
    candidate->route = route;
    candidate->method = pattern->method;
    for (size_t i = 0; i < pattern->query_count; i++) {
        struct node *name = ensure_child(table, &table->parameters, pattern->query[i].name);

        candidate->conditions[i] = ensure_child(table, name, pattern->query[i].value);
        if (!candidate->conditions[candidate->condition_count++])
            return false;
    }
    *hidden_by = find_cover(table, pattern, candidate);
    if (*hidden_by)
        return true;
    *(node->last ? &node->last->next : &node->first) = candidate;
    node->last = candidate;
    return true;
}
