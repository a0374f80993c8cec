#include "main/state_folder.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void make_parents(const char *path)
{
    char parent[PATH_MAX];

    snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0755);
        *slash = '/';
    }
}

int state_folder_open(const char *path, struct error *error)
{
    make_parents(path);
    if (mkdir(path, 0750) < 0 && errno != EEXIST)
        return error_from_errno(
            error, "cannot make the state folder %s (\"state_dir\" chooses another)", path);

    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? error_from_errno(error, "cannot open the state folder %s", path) : folder;
}

int state_folder_lock(int folder, const char *path, struct error *error)
{
    int lock = openat(folder, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (lock < 0)
        return error_from_errno(error, "cannot open %s/lock", path);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        return lock;

    int result =
        errno == EWOULDBLOCK
            ? error_set(error, EBUSY,
                        "another sluiced is using %s; stop it, replace it with --takeover, or "
                        "choose another \"state_dir\"",
                        path)
            : error_from_errno(error, "cannot lock %s/lock", path);
    close(lock);
    return result;
}
