#include "source/bpf/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/buffer.h"
#include "base/scope.h"

#define BPF_FS "/sys/fs/bpf"

static const char *const map_names[MAP_COUNT] = {"state", "targets", "slots", "owner"};

struct pin_path {
    char text[64];
};

static struct pin_path pin_path(uint32_t id, const char *name)
{
    struct pin_path path;

    snprintf(path.text, sizeof(path.text), PINS_ROOT "/%u/%s", id, name);
    return path;
}

uint32_t own_pid_namespace(void)
{
    struct stat namespace;

    return stat("/proc/self/ns/pid", &namespace) ? 0 : (uint32_t) namespace.st_ino;
}

static int lock_folder(const char *path, int how)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || flock(fd, how) ? -1 : take_fd(&fd);
}

static void unpin(uint32_t id)
{
    for (int map = 0; map < MAP_COUNT; map++)
        unlink(pin_path(id, map_names[map]).text);
    rmdir(pin_path(id, "").text);
}

static void close_maps(struct trace_maps *maps)
{
    for (int map = 0; map < MAP_COUNT; map++)
        close_fd(&maps->fds[map]);
}

static void add_to_list(struct trace_list *list, uint32_t id)
{
    struct trace_maps maps = {.id = id};
    bool whole = true;

    for (int map = 0; map < MAP_COUNT; map++) {
        maps.fds[map] = bpf_obj_get(pin_path(id, map_names[map]).text);
        whole &= maps.fds[map] >= 0;
    }
    if (whole && !bpf_map_lookup_elem(maps.fds[MAP_OWNER], &(uint32_t){0}, &maps.owner) &&
        array_reserve(list->traces, list->capacity, list->count + 1))
        list->traces[list->count++] = maps;
    else
        close_maps(&maps);
}

/* Call this with the root locked, so that no folder is seen between its creation and its lock. */
static void sweep(struct trace_list *living)
{
    struct dirent **entries = NULL;
    int count = scandir(PINS_ROOT, &entries, NULL, versionsort);

    for (int i = 0; i < count; i++) {
        uint32_t id = (uint32_t)strtoul(entries[i]->d_name, NULL, 10);
        SCOPED_FD int lock = id ? lock_folder(pin_path(id, "").text, LOCK_EX | LOCK_NB) : -1;

        if (lock >= 0)
            unpin(id);
        else if (id && living)
            add_to_list(living, id);
        free(entries[i]);
    }
    free(entries);
}

static bool mount_bpf_fs(void)
{
    /* Two traces that start together must not mount one over the other's. */
    __attribute__((unused)) SCOPED_FD int lock = lock_folder("/sys/fs", LOCK_EX);
    struct statfs system;

    return (!statfs(BPF_FS, &system) && system.f_type == BPF_FS_MAGIC) ||
           !mount("bpf", BPF_FS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700");
}

int pins_create(struct trace_maps *maps, struct error *error)
{
    struct bpf_map_info info = {0};
    uint32_t info_size = sizeof(info);
    SCOPED_FD int root = -1;
    SCOPED_FD int lock = -1;
    int result;

    if (!bpf_obj_get_info_by_fd(maps->fds[MAP_STATE], &info, &info_size) && mount_bpf_fs() &&
        (!mkdir(PINS_ROOT, 0700) || errno == EEXIST))
        root = lock_folder(PINS_ROOT, LOCK_EX);
    if (root >= 0) {
        sweep(NULL);
        if (!mkdir(pin_path(info.id, "").text, 0700))
            lock = lock_folder(pin_path(info.id, "").text, LOCK_EX);
    }
    maps->id = info.id;
    for (int map = 0; map < MAP_COUNT && lock >= 0; map++)
        if (bpf_obj_pin(maps->fds[map], pin_path(maps->id, map_names[map]).text))
            close_fd(&lock);
    if (lock >= 0)
        return take_fd(&lock);
    result = fail(error, errno,
                  "cannot pin the trace's maps in " PINS_ROOT
                  ": %m; enable, disable and status will not find this "
                  "trace unless a BPF file system is mounted at " BPF_FS);
    unpin(maps->id);
    return result;
}

void pins_remove(uint32_t id, int lock)
{
    unpin(id);
    close(lock);
}

int pins_list(struct trace_list *list, struct error *error)
{
    SCOPED_FD int root = lock_folder(PINS_ROOT, LOCK_EX);

    *list = (struct trace_list){0};
    if (root < 0 && errno != ENOENT)
        return fail(error, errno, "cannot read " PINS_ROOT ": %m; run gctrace with sudo");
    if (root >= 0)
        sweep(list);
    return 0;
}

void trace_list_free(struct trace_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        close_maps(&list->traces[i]);
    free(list->traces);
}
