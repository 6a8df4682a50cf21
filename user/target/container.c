#include "target/container.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <limits.h>
#include <string.h>

#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "target/cgroup.h"

#define HEX_DIGITS "0123456789abcdef"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-"
#define MAX_MOUNTS 1000
#define SCOPED_JSON __attribute__((cleanup(put_json)))

struct search {
    struct proc machine;
    struct map machine_cgroups; /* the paths of those that hold process 1 */
    struct container *container;
    char pod_uid[64];
    /* For container_each. */
    struct map seen; /* ids */
    void (*visit)(void *context, const struct container *container);
    void *context;
};

static void put_json(struct json_object **object)
{
    json_object_put(*object);
}

static void keep_name(char field[256], const char *text)
{
    snprintf(field, 256, "%.*s", (int)strspn(text, NAME_CHARACTERS), text);
}

static int open_on_machine(const struct search *search, const char *path, int flags)
{
    int fd = proc_open_path(&search->machine, path, flags);

    /* Only root may look through another process. */
    return fd == -EACCES || fd == -EBADF ? open(path, flags | O_CLOEXEC) : fd;
}

static bool is_runc_container(const struct search *search, const char *name)
{
    char path[PATH_MAX];
    SCOPED_FD int state = -1;

    snprintf(path, sizeof(path), "/run/runc/%.255s/state.json", name);
    state = open_on_machine(search, path, O_PATH);
    return state >= 0;
}

/* Docker, containerd, CRI-O and Podman write ID or ENGINE-ID.scope, or SLICE:ENGINE:ID where the kubelet uses
 * systemd and the engine does not. LXC and runc use the container's name. */
static void take_id(struct search *search, char *step)
{
    char *suffix = strrchr(step, '.');
    const char *last_word = step;

    if (suffix && !strcmp(suffix, ".scope"))
        *suffix = '\0';
    while (strpbrk(last_word, "-:"))
        last_word = strpbrk(last_word, "-:") + 1;
    if (strlen(last_word) == FULL_ID_DIGITS && strspn(last_word, HEX_DIGITS) == FULL_ID_DIGITS)
        keep_name(search->container->id, last_word);
    else if (text_after(step, "lxc.payload."))
        keep_name(search->container->id, text_after(step, "lxc.payload."));
    else if (is_runc_container(search, step = (char *)text_after(step, "runc-") ?: step))
        keep_name(search->container->id, step);
}

/* The kubelet writes podUID, or under systemd kubepods-CLASS-podUID.slice with underscores for hyphens. */
static void take_pod_uid(struct search *search, const char *step)
{
    const char *uid = strstr(step, "-pod") ? strstr(step, "-pod") + strlen("-pod") : text_after(step, "pod");

    if (!uid)
        return;
    snprintf(search->pod_uid, sizeof(search->pod_uid), "_%.*s", (int)strspn(uid, HEX_DIGITS "-_"), uid);
    for (char *at = search->pod_uid + 1; (at = strchr(at, '_'));)
        *at = '-';
}

static bool search_cgroup(void *context, const char *controllers, const char *path)
{
    struct search *search = context;

    (void)controllers;
    for (const char *step = path + strspn(path, "/"); *step && !*search->container->id;
         step += strspn(step, "/")) {
        size_t length = strcspn(step, "/");
        char text[PATH_MAX];

        if (!map_find_key(&search->machine_cgroups, path, (size_t)(step + length - path))) {
            snprintf(text, sizeof(text), "%.*s", (int)length, step);
            take_pod_uid(search, text);
            take_id(search, text);
        }
        step += length;
    }
    return *search->container->id;
}

/* Finds the entry of a folder that is A_B`ending` or A_B_C`ending`, and stores those parts. */
static bool split_entry(const struct search *search, const char *folder, const char *ending,
                        char *const parts[3])
{
    SCOPED_FD int fd = open_on_machine(search, folder, O_PATH | O_DIRECTORY);
    SCOPED_DIR DIR *entries = fd < 0 ? NULL : opendir(path_of_fd(fd).text);

    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        char *rest = entry->d_name;
        char *end = rest + saturating_sub(strlen(rest), strlen(ending));

        if (strcmp(end, ending) != 0)
            continue;
        *end = '\0';
        for (int i = 0; i < 3 && parts[i] && rest; i++)
            keep_name(parts[i], strsep(&rest, "_"));
        return true;
    }
    return false;
}

/* The kubelet mounts pods/UID/containers/NAME/... in each container, for its last words. */
static void name_by_mount(const struct search *search, const struct proc *proc)
{
    SCOPED_FILE FILE *mounts = proc_open_in(proc->dir, "mountinfo");
    char folder[sizeof(search->pod_uid) + sizeof("/containers/")];
    char line[PATH_MAX];

    snprintf(folder, sizeof(folder), "/%s/containers/", search->pod_uid + 1);
    for (int i = 0;
         i < MAX_MOUNTS && mounts && !*search->container->name && fgets(line, sizeof(line), mounts); i++)
        if (strstr(line, folder))
            keep_name(search->container->name, strstr(line, folder) + strlen(folder));
}

/* Whatever the engine, the kubelet links each container's log, though only once that has started. The pod's
 * folder and the mount are there before. */
static bool name_by_kubelet(const struct search *search, const struct proc *proc)
{
    struct container *container = search->container;
    char ending[sizeof(container->id) + sizeof("-.log")];

    snprintf(ending, sizeof(ending), "-%s.log", container->id);
    if (split_entry(search, "/var/log/containers", ending,
                    (char *[]){container->pod, container->namespace, container->name}))
        return true;
    if (strlen(search->pod_uid) <= 1 || !split_entry(search, "/var/log/pods", search->pod_uid,
                                                     (char *[]){container->namespace, container->pod, NULL}))
        return false;
    name_by_mount(search, proc);
    return true;
}

static struct json_object *read_json(const struct search *search, const char *path)
{
    SCOPED_FD int fd = open_on_machine(search, path, O_RDONLY);

    return fd < 0 ? NULL : json_object_from_fd(fd);
}

static const char *text_at(struct json_object *object, const char *pointer)
{
    struct json_object *value = NULL;

    return (object && !json_pointer_get(object, pointer, &value) ? json_object_get_string(value) : NULL)
               ?: "";
}

static bool name_by_docker(const struct search *search)
{
    SCOPED_JSON struct json_object *config = NULL;
    char path[PATH_MAX];
    const char *name;

    snprintf(path, sizeof(path), "/var/lib/docker/containers/%s/config.v2.json", search->container->id);
    config = read_json(search, path);
    name = text_at(config, "/Name");
    keep_name(search->container->name, name + (*name == '/'));
    return config != NULL;
}

static void name_by_podman_list(const struct search *search, const char *path)
{
    SCOPED_JSON struct json_object *list = read_json(search, path);

    for (size_t i = 0; json_object_is_type(list, json_type_array) && i < json_object_array_length(list); i++)
        if (!strcmp(text_at(json_object_array_get_idx(list, i), "/id"), search->container->id))
            keep_name(search->container->name, text_at(json_object_array_get_idx(list, i), "/names/0"));
}

/* Those that are run with --rm have a list of their own, and with --transient-store that is under /run. */
static void name_by_podman(const struct search *search)
{
    static const char *const lists[] = {
        "/var/lib/containers/storage/overlay-containers/containers.json",
        "/var/lib/containers/storage/overlay-containers/volatile-containers.json",
        "/run/containers/storage/overlay-containers/volatile-containers.json",
    };

    for (size_t i = 0; i < ARRAY_SIZE(lists) && !*search->container->name; i++)
        name_by_podman_list(search, lists[i]);
}

/* With each one above it. */
static bool note_machine_cgroup(void *cgroups, const char *controllers, const char *path)
{
    (void)controllers;
    for (size_t length = 1; length <= strlen(path); length++)
        if (!path[length] || path[length] == '/')
            map_get_key(cgroups, path, length, 0);
    return false;
}

static void search_open(struct search *search, struct container *container)
{
    *search = (struct search){.container = container};
    proc_open(&search->machine, 1, &(struct error){0});
    cgroup_each(&search->machine, note_machine_cgroup, &search->machine_cgroups);
}

static void search_close(struct search *search)
{
    map_clear(&search->machine_cgroups, NULL);
    map_clear(&search->seen, NULL);
    proc_close(&search->machine);
}

static bool find_id(struct search *search, const struct proc *proc)
{
    *search->container = (struct container){0};
    *search->pod_uid = '\0';
    cgroup_each(proc, search_cgroup, search);
    return *search->container->id;
}

static void find_names(const struct search *search, const struct proc *proc)
{
    struct container *container = search->container;

    if (strspn(container->id, HEX_DIGITS) != FULL_ID_DIGITS)
        memcpy(container->name, container->id, sizeof(container->name));
    else if (!name_by_kubelet(search, proc) && !name_by_docker(search))
        name_by_podman(search);
}

void container_of(const struct proc *proc, struct container *container)
{
    struct search search;

    search_open(&search, container);
    if (find_id(&search, proc))
        find_names(&search, proc);
    search_close(&search);
}

static void visit_if_new(void *context, pid_t pid)
{
    struct search *search = context;
    const char *id = search->container->id;
    SCOPED_PROC struct proc proc;

    if (proc_open(&proc, pid, &(struct error){0}) || !find_id(search, &proc) ||
        map_find_key(&search->seen, id, strlen(id)))
        return;
    map_get_key(&search->seen, id, strlen(id), 0);
    find_names(search, &proc);
    search->visit(search->context, search->container);
}

void container_each(void (*visit)(void *context, const struct container *container), void *context)
{
    struct container container;
    struct search search;

    search_open(&search, &container);
    search.visit = visit;
    search.context = context;
    proc_each(visit_if_new, &search);
    search_close(&search);
}
