/* Bans and allows in memory, with the automatic bans that are over but still remembered.
 *
 * Any thread may call anything. Readers share no lock, and a change holds them up only briefly. */
#pragma once

#include "store/admin.h"
#include "store/memory/access_copies.h"

/* Of STORE_ACCESS_MAX, so that abusers cannot crowd out an operator's lists. */
#define ACCESS_AUTOMATIC_MAX 250000

struct access_table;
struct access_change;

/* When an entry ceases to matter: at its end, or when its strikes lapse if that is later. */
int64_t access_forget_us(const struct access_entry *entry);

struct access_table *access_table_create(void); /* NULL without memory */
void access_table_destroy(struct access_table *table);

struct access_standing access_table_check(struct access_table *table, const struct address *address,
                                          int64_t now_us);

/* Copies the entries in force that cover an address. */
void access_table_covering(struct access_table *table, const struct address *address,
                           int64_t now_us, struct access_copies *copies);

/* Copies the entry of this list and prefix, in force or only remembered. `copies` may be NULL. */
bool access_table_find(struct access_table *table, enum access_list list,
                       const struct prefix *prefix, struct access_copies *copies);

/* Whether committing this entry would change anything. An automatic ban that is not saved yet is
 * not replaced by an entry that ends sooner. */
bool access_table_is_news(struct access_table *table, const struct access_entry *entry);

/* Copies the entries among the next `count` that end after `now_us`, and says whether there may be
 * more. `*position` is all zeros at first. */
struct access_position {
    bool started;
    struct prefix last;
};
bool access_table_page(struct access_table *table, enum access_list list,
                       struct access_position *position, size_t count, int64_t now_us,
                       struct access_copies *copies);

/* Each entry replaces that of its list and prefix, or removes it if `until_us` is 0. Preparing
 * takes the memory and checks the bound, so that committing cannot fail. `entries` must outlive
 * the change, which committing or abandoning frees. */
int access_table_prepare(struct access_table *table, const struct access_entry *entries,
                         size_t count, struct access_change **change, struct error *error);
void access_table_commit(struct access_table *table, struct access_change *change, int64_t now_us);
void access_table_abandon(struct access_table *table, struct access_change *change);

/* Makes an automatic ban and describes it in `entry`. -EEXIST if a ban covers the prefix already,
 * -ENOSPC or -ENOMEM. */
int access_table_strike(struct access_table *table, const struct automatic_ban *ban, int64_t now_us,
                        struct access_entry *entry);

/* What is still owed to an automatic ban. A change to its entry settles both. */
enum access_debt { ACCESS_UNANNOUNCED, ACCESS_UNSAVED };

/* Copies the oldest `count` bans that are owed this. They stay owed until they are settled. */
void access_table_owed(struct access_table *table, enum access_debt debt, size_t count,
                       struct access_copies *copies);
void access_table_settle(struct access_table *table, enum access_debt debt,
                         const struct access_entry *entries, size_t count);
bool access_table_is_unsaved(struct access_table *table, const struct prefix *prefix);

/* Deals with up to `count` entries that are due, and returns how many. Those that have just ended
 * are copied, with `until_us` 0. */
size_t access_table_expire(struct access_table *table, int64_t now_us, size_t count,
                           struct access_copies *ended);

/* Sets `bans` and `allows`. */
void access_table_read_health(struct access_table *table, struct store_health *health);
