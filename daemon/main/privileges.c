#include "main/privileges.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

int privileges_find_identity(const char *user, struct identity *identity, struct error *error)
{
    *identity = (struct identity){.user = geteuid(), .group = getegid()};
    if (identity->user != 0)
        return 0;

    const struct passwd *entry = getpwnam(user ? user : "sluice");
    if (!entry && !user)
        entry = getpwnam(user = "nobody");
    if (!entry)
        return error_set(error, ENOENT, "user: there is no user \"%s\"; name one that exists",
                         user);
    *identity = (struct identity){
        .stays_root = entry->pw_uid == 0, .user = entry->pw_uid, .group = entry->pw_gid};
    snprintf(identity->name, sizeof identity->name, "%s", entry->pw_name);
    return 0;
}

/* Of the wanted capabilities, those that we have stay, and all others go. */
static int keep_only(uint64_t wanted)
{
    cap_t had = cap_get_proc();
    cap_t kept = cap_init();

    for (cap_value_t value = 0; had && kept && value < 64; value++) {
        cap_flag_value_t permitted = CAP_CLEAR;

        if (wanted >> value & 1 && cap_get_flag(had, value, CAP_PERMITTED, &permitted) == 0) {
            cap_set_flag(kept, CAP_PERMITTED, 1, &value, permitted);
            cap_set_flag(kept, CAP_EFFECTIVE, 1, &value, permitted);
        }
    }
    int result = had && kept ? cap_set_proc(kept) : -1;

    cap_free(had);
    cap_free(kept);
    return result;
}

int privileges_drop(const struct identity *identity, uint64_t capabilities, struct error *error)
{
    if (identity->stays_root)
        return 0;
    if (geteuid() == 0 && (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 ||
                           initgroups(identity->name, identity->group) < 0 ||
                           setresgid(identity->group, identity->group, identity->group) < 0 ||
                           setresuid(identity->user, identity->user, identity->user) < 0))
        return error_from_errno(error, "cannot become the user %s (\"user\" chooses another)",
                                identity->name);
    if (keep_only(capabilities) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_from_errno(error, "cannot give up capabilities");
    return 0;
}
