/* Changes to bans and allows, by operators and by what a backend hears.
 *
 * An operator's change goes to the observer first, since the kernel may have no room for it, then
 * to the backend, and to memory last, where it cannot fail. So it is undone by telling the
 * observer what memory still holds. */
#include <stdlib.h>

#include "base/log.h"
#include "store/cursor.h"
#include "store/front.h"

enum { ENTRIES_PER_LOCKING = 256 };

int store_announce_access(struct store *store, const struct access_entry *entries, size_t count,
                          struct error *error)
{
    CLEANUP(buffer_free) struct buffer copy = {0};
    int64_t now_us = store_clock_us(store);
    int64_t offset_us = store->clock_offset_us;
    struct access_entry *shown = NULL;

    if (!count || !store->observer.access_changed)
        return 0;
    for (size_t i = 0; i < count; i++) {
        int64_t until_us = entries[i].until_us > now_us ? entries[i].until_us : 0;

        if (until_us && until_us != INT64_MAX)
            until_us -= offset_us;
        if (until_us == entries[i].until_us)
            continue;
        if (!shown)
            buffer_append(&copy, (struct slice){(const char *)entries, count * sizeof *entries});
        if (!copy.data)
            return error_no_memory(error);
        shown = (void *)copy.data;
        shown[i].until_us = until_us;
    }
    store->announcements++;
    return store->observer.access_changed(store->observer.context, shown ? shown : entries, count,
                                          error);
}

static struct access_entry removal_of(enum access_list list, const struct prefix *prefix)
{
    return (struct access_entry){.list = list, .prefix = *prefix, .reason = ""};
}

/* Tells the observer what memory holds for these entries' prefixes. */
static void announce_held(struct store *store, const struct access_entry *entries, size_t count)
{
    CLEANUP(access_copies_free) struct access_copies held = {0};
    struct error error;

    for (size_t i = 0; i < count; i++) {
        struct access_entry removal = removal_of(entries[i].list, &entries[i].prefix);

        if (!access_table_find(store->access, removal.list, &removal.prefix, &held))
            access_copies_add(&held, &removal);
    }
    int result = access_copies_failed(&held)
                     ? error_no_memory(&error)
                     : store_announce_access(store, access_copies_items(&held), count, &error);
    if (result < 0)
        log_warning("the kernel's bans and allows may differ from the store's: %s", error.text);
}

static int save(struct store *store, const struct access_entry *entries, size_t count,
                struct store_progress *progress, struct error *error)
{
    if (entries[0].until_us)
        return store->backend->put_access(store, entries, count, progress, error);
    return store->backend->remove_access(store, entries[0].list, &entries[0].prefix, error);
}

/* Takes entries to put, or one to remove. */
static int change_access(struct store *store, const struct access_entry *entries, size_t count,
                         struct store_progress *progress, struct error *error)
{
    struct access_change *change;
    int result = access_table_prepare(store->access, entries, count, &change, error);

    if (result < 0)
        return result;
    pthread_mutex_lock(&store->observer_lock);
    result = store_announce_access(store, entries, count, error);

    uint64_t announcements = store->announcements;
    pthread_mutex_unlock(&store->observer_lock);
    if (result == 0)
        result = save(store, entries, count, progress, error);

    pthread_mutex_lock(&store->observer_lock);
    if (result == 0)
        access_table_commit(store->access, change, store_clock_us(store));
    else
        access_table_abandon(store->access, change);

    /* What the observer was told meanwhile may have been about the entries that these replace. */
    if (result < 0 || store->announcements != announcements)
        announce_held(store, entries, count);
    pthread_mutex_unlock(&store->observer_lock);
    return result;
}

int store_put_access(struct store *store, const struct access_entry *entries, size_t count,
                     struct store_progress *progress, struct error *error)
{
    struct store_progress unwatched = {0};

    progress = progress ? progress : &unwatched;
    progress->failed_record = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        if (store_validate_access(&entries[i], error) < 0) {
            progress->failed_record = i;
            return -EINVAL;
        }
    }
    int result = store_begin_change(store, error);
    if (result < 0)
        return result;
    if (count)
        result = change_access(store, entries, count, progress, error);
    if (result == 0)
        progress->done = count;
    return store_end_change(store, result);
}

int store_remove_access(struct store *store, enum access_list list, const struct prefix *prefix,
                        struct error *error)
{
    CLEANUP(access_copies_free) struct access_copies held = {0};
    struct access_entry removal = removal_of(list, prefix);
    char text[ADDRESS_TEXT_MAX];
    int result = store_begin_change(store, error);

    if (result < 0)
        return result;
    access_table_find(store->access, list, prefix, &held);

    const struct access_entry *entry = access_copies_items(&held);
    if (access_copies_failed(&held))
        result = error_no_memory(error);
    else if (entry && access_forget_us(entry) > store_clock_us(store))
        result = change_access(store, &removal, 1, NULL, error);
    else
        result = error_set(error, ENOENT, "%s is not on the %s list", prefix_format(prefix, text),
                           list == ACCESS_BAN ? "ban" : "allow");
    return store_end_change(store, result);
}

static void show(struct access_copies *copies, access_visitor *visit, void *context)
{
    const struct access_entry *entries = access_copies_items(copies);

    for (size_t i = 0; entries && i < access_copies_count(copies); i++)
        visit(context, &entries[i]);
}

int store_list_access(struct store *store, enum access_list list, struct store_page *page,
                      access_visitor *visit, void *context, struct error *error)
{
    CLEANUP(access_copies_free) struct access_copies copies = {0};
    struct access_position position = {0};
    int64_t now_us = store_clock_us(store);
    size_t page_size = store_bound_page(page);
    size_t length;
    bool has_more = true;

    if (!cursor_read(page, &position.last, sizeof position.last, &length) ||
        (length && length != sizeof position.last) || position.last.bits > 128)
        return store_bad_cursor(error);
    position.started = length > 0;
    while (has_more && access_copies_count(&copies) < page_size) {
        size_t count = MIN(page_size - access_copies_count(&copies), ENTRIES_PER_LOCKING);

        has_more = access_table_page(store->access, list, &position, count, now_us, &copies);
    }
    if (access_copies_failed(&copies))
        return error_no_memory(error);
    show(&copies, visit, context);
    cursor_write(page, &position.last, has_more ? sizeof position.last : 0);
    return 0;
}

void store_visit_access_of(struct store *store, const struct address *address,
                           access_visitor *visit, void *context)
{
    CLEANUP(access_copies_free) struct access_copies copies = {0};

    access_table_covering(store->access, address, store_clock_us(store), &copies);
    show(&copies, visit, context);
}

static int compare_entries(const void *first, const void *second)
{
    const struct access_entry *a = first;
    const struct access_entry *b = second;

    if (a->list != b->list)
        return a->list < b->list ? -1 : 1;
    return memcmp(&a->prefix, &b->prefix, sizeof a->prefix);
}

/* Adds a removal for each entry in memory that is not among those listed. */
static void find_unlisted(struct store *store, const struct access_entry *listed, size_t count,
                          struct access_copies *news)
{
    CLEANUP(buffer_free) struct buffer sorted = {0};

    for (enum access_list list = ACCESS_BAN; list <= ACCESS_ALLOW; list++) {
        struct access_position position = {0};

        for (bool has_more = true; has_more;) {
            CLEANUP(access_copies_free) struct access_copies page = {0};

            has_more =
                access_table_page(store->access, list, &position, ENTRIES_PER_LOCKING, 0, &page);

            const struct access_entry *held = access_copies_items(&page);
            if (held && count && !sorted.length) {
                buffer_append(&sorted,
                              (struct slice){(const char *)listed, count * sizeof *listed});
                if (sorted.data)
                    qsort(sorted.data, count, sizeof *listed, compare_entries);
            }
            news->entries.failed |= sorted.failed || access_copies_failed(&page);
            for (size_t i = 0; held && !sorted.failed && i < access_copies_count(&page); i++) {
                struct access_entry removal = removal_of(list, &held[i].prefix);

                if (!(sorted.data &&
                      bsearch(&removal, sorted.data, count, sizeof removal, compare_entries)) &&
                    !(list == ACCESS_BAN &&
                      access_table_is_unsaved(store->access, &removal.prefix)))
                    access_copies_add(news, &removal);
            }
        }
    }
}

/* In a run of changes, one that repeats what memory holds may be undoing an earlier one. */
static void find_news(struct store *store, const struct access_entry *entries, size_t count,
                      bool complete, struct access_copies *news)
{
    for (size_t i = 0; i < count; i++)
        if ((!complete && access_copies_count(news)) ||
            access_table_is_news(store->access, &entries[i]))
            access_copies_add(news, &entries[i]);
}

static int learn(struct store *store, const struct access_entry *entries, size_t count,
                 struct error *error)
{
    struct access_change *change;
    int result = access_table_prepare(store->access, entries, count, &change, error);

    if (result < 0)
        return result;

    /* It is so already, whatever the observer says. */
    access_table_commit(store->access, change, store_clock_us(store));
    return store_announce_access(store, entries, count, error);
}

int store_learn_access(struct store *store, const struct access_entry *entries, size_t count,
                       bool complete, struct error *error)
{
    CLEANUP(access_copies_free) struct access_copies unlisted = {0};
    CLEANUP(access_copies_free) struct access_copies news = {0};
    int result = 0;

    pthread_mutex_lock(&store->observer_lock);
    if (complete)
        find_unlisted(store, entries, count, &unlisted);
    find_news(store, entries, count, complete, &news);
    if (access_copies_failed(&unlisted) || access_copies_failed(&news))
        result = error_no_memory(error);

    /* Removals go first, since the rest may need their room. */
    if (result == 0)
        result =
            learn(store, access_copies_items(&unlisted), access_copies_count(&unlisted), error);
    if (result == 0)
        result = learn(store, access_copies_items(&news), access_copies_count(&news), error);
    pthread_mutex_unlock(&store->observer_lock);
    return result;
}
