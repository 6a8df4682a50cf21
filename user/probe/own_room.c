#include "probe/own_room.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define TEXT_BYTES 8192

/* The text gets a line feed in front, so that every line has one. */
static bool read_text(const char *folder, const char *name, char text[TEXT_BYTES])
{
    char path[PATH_MAX + NAME_MAX];
    ssize_t size;
    int fd;

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size = read(fd, text + 1, TEXT_BYTES - 2);
    close(fd);
    text[0] = '\n';
    text[size < 0 ? 1 : size + 1] = '\0';
    return size > 0;
}

/* Not strtoull, which newer glibc headers turn into a symbol that musl lacks. */
static uint64_t read_number(const char *folder, const char *name, const char *label, uint64_t absent)
{
    char text[TEXT_BYTES];
    const char *at = read_text(folder, name, text) ? strstr(text, label) : NULL;
    uint64_t number = 0;

    if (!at)
        return absent;
    at += strlen(label) + strspn(at + strlen(label), " ");
    if (!strspn(at, "0123456789"))
        return absent;
    for (; *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (uint64_t)(*at - '0');
    return number;
}

static void narrow_by(const char *folder, bool version_1, struct room *room)
{
    uint64_t limit =
        read_number(folder, version_1 ? "memory.limit_in_bytes" : "memory.max", "\n", UINT64_MAX);
    uint64_t used = read_number(folder, version_1 ? "memory.usage_in_bytes" : "memory.current", "\n", 0);
    uint64_t cached =
        read_number(folder, "memory.stat", version_1 ? "\ntotal_active_file " : "\nactive_file ", 0) +
        read_number(folder, "memory.stat", version_1 ? "\ntotal_inactive_file " : "\ninactive_file ", 0);
    char text[TEXT_BYTES];

    room->bytes = min_u64(room->bytes, saturating_sub(limit, saturating_sub(used, cached)));
    room->known |= read_text(folder, version_1 ? "memory.stat" : "cgroup.controllers", text);
}

/* In a container the path may be the host's, while the mount starts at the container's own cgroup. The way up
 * ends there. */
struct room own_room(void)
{
    struct room room = {read_number("/proc", "meminfo", "\nMemAvailable:", UINT64_MAX >> 10) << 10, false};
    char cgroups[TEXT_BYTES];
    char folder[PATH_MAX];
    const char *version_1;
    const char *root;
    const char *path;

    if (!read_text("/proc/self", "cgroup", cgroups))
        return room;
    version_1 = strstr(cgroups, ":memory:");
    root = version_1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    path = version_1 ? version_1 : strstr(cgroups, "\n0::");
    path = path ? strchr(path, '/') : NULL;
    if (!path)
        return room;
    snprintf(folder, sizeof(folder), "%s%.*s", root, (int)strcspn(path, "\n"), path);
    for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
        narrow_by(folder, version_1, &room);
    return room;
}
