#include "target/container.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <limits.h>
#include <string.h>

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
    struct container *container;
    char pod_uid[64];
};

static void put_json(struct json_object **object)
{
    json_object_put(*object);
}

static void keep_name(char field[256], const char *text, size_t length)
{
    snprintf(field, 256, "%.*s", (int)min_u64(length, strspn(text, NAME_CHARACTERS)), text);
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

/* Docker, containerd, CRI-O and Podman write ID or ENGINE-ID.scope; LXC and runc use the container's name. */
static void take_id(struct search *search, char *step)
{
    char *suffix = strrchr(step, '.');
    const char *last_word;

    if (suffix && !strcmp(suffix, ".scope"))
        *suffix = '\0';
    last_word = strrchr(step, '-') ? strrchr(step, '-') + 1 : step;
    if (strlen(last_word) == FULL_ID_DIGITS && strspn(last_word, HEX_DIGITS) == FULL_ID_DIGITS)
        keep_name(search->container->id, last_word, SIZE_MAX);
    else if (text_after(step, "lxc.payload."))
        keep_name(search->container->id, text_after(step, "lxc.payload."), SIZE_MAX);
    else if (is_runc_container(search, step = (char *)text_after(step, "runc-") ?: step))
        keep_name(search->container->id, step, SIZE_MAX);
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

        snprintf(text, sizeof(text), "%.*s", (int)(step + length - path), path);
        if (!cgroup_holds(text, &search->machine)) {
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
        char *end = rest + excess(strlen(rest), strlen(ending));

        if (strcmp(end, ending) != 0)
            continue;
        *end = '\0';
        for (int i = 0; i < 3 && parts[i] && rest; i++)
            keep_name(parts[i], strsep(&rest, "_"), SIZE_MAX);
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
            keep_name(search->container->name, strstr(line, folder) + strlen(folder), SIZE_MAX);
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
    keep_name(search->container->name, name + (*name == '/'), SIZE_MAX);
    return config != NULL;
}

static void name_by_podman(const struct search *search)
{
    SCOPED_JSON struct json_object *list =
        read_json(search, "/var/lib/containers/storage/overlay-containers/containers.json");

    for (size_t i = 0; json_object_is_type(list, json_type_array) && i < json_object_array_length(list); i++)
        if (!strcmp(text_at(json_object_array_get_idx(list, i), "/id"), search->container->id))
            keep_name(search->container->name, text_at(json_object_array_get_idx(list, i), "/names/0"),
                      SIZE_MAX);
}

void container_of(const struct proc *proc, struct container *container)
{
    struct search search = {.container = container};

    *container = (struct container){0};
    proc_open(&search.machine, 1, &(struct error){0});
    cgroup_each(proc, search_cgroup, &search);
    if (*container->id && strspn(container->id, HEX_DIGITS) != FULL_ID_DIGITS)
        memcpy(container->name, container->id, sizeof(container->name));
    else if (*container->id && !name_by_kubelet(&search, proc) && !name_by_docker(&search))
        name_by_podman(&search);
    proc_close(&search.machine);
}
