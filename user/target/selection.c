#include "target/selection.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "target/cgroup.h"
#include "target/container.h"

/* kubectl shows containerd://ID, and docker inspect /NAME. */
static char *clean_container(char *text)
{
    char *rest = strstr(text, "://") ? strstr(text, "://") + 1 : text;

    return rest + strspn(rest, "/");
}

static int add_selector(struct selection *selection, enum selector_kind kind, char *text, struct error *error)
{
    if (!text || !growing_reserve(selection->selectors, 1)) {
        free(text);
        return fail(error, ENOMEM, "out of memory");
    }
    selection->selectors.items[selection->selectors.count++] = (struct selector){kind, text};
    selection->resolved = false;
    return 0;
}

int selection_add(struct selection *selection, enum selector_kind kind, const char *text, struct error *error)
{
    SCOPED_MEMORY char *copy = text_from_bytes(text, strlen(text));
    size_t count = selection->selectors.count;
    char *rest = copy ? text_trim(copy) : NULL;
    int result = rest ? 0 : fail(error, ENOMEM, "out of memory");

    if (!result && kind == SELECT_CGROUP && *rest)
        return add_selector(selection, kind, cgroup_path_from(rest), error);
    for (char *item; !result && (item = strsep(&rest, LIST_SEPARATORS));)
        if (*clean_container(item))
            result = add_selector(selection, kind, strdup(clean_container(item)), error);
    if (!result && selection->selectors.count == count)
        return fail(error, EINVAL, "no %s is named: if a command was to supply it, it found none",
                    kind == SELECT_CONTAINER ? "container" : "cgroup");
    return result;
}

static bool begins_id(const char *text, const struct container *container)
{
    return strlen(container->id) == FULL_ID_DIGITS && !strncasecmp(container->id, text, strlen(text));
}

/* An id that is any shorter could fit a later container by chance. */
static bool names(const char *text, const struct container *container)
{
    char path[sizeof(*container)];
    size_t length = strlen(text);

    /* NAMESPACE/POD/CONTAINER or a start of that, or pod/POD. */
    snprintf(path, sizeof(path), "%s/%s/%s/", container->namespace, container->pod, container->name);
    if (strchr(text, '/'))
        return *container->pod &&
               ((!strncasecmp(path, text, length) && (path[length] == '/' || text[length - 1] == '/')) ||
                (text_after(text, "pod/") && !strcasecmp(text_after(text, "pod/"), container->pod)));
    return !strcasecmp(text, container->name) || !strcasecmp(text, container->pod) ||
           (strlen(text) >= SHORT_ID_DIGITS && begins_id(text, container));
}

struct lookup {
    const char *text;
    bool named;
    char ids[2][FULL_ID_DIGITS + 1]; /* that the text begins */
};

static void look_at(void *context, const struct container *container)
{
    struct lookup *lookup = context;

    lookup->named |= names(lookup->text, container);
    if (begins_id(lookup->text, container))
        memcpy(lookup->ids[*lookup->ids[0] != '\0'], container->id, FULL_ID_DIGITS);
}

static int resolve_container(struct selector *selector, struct error *error)
{
    struct lookup lookup = {.text = selector->text};
    char *id;

    container_each(look_at, &lookup);
    if (lookup.named)
        return 0;
    if (*lookup.ids[1])
        return fail(error, EINVAL,
                    "'%s' begins the ids of several containers, such as %.12s and %.12s: give more of it",
                    selector->text, lookup.ids[0], lookup.ids[1]);
    if (!*lookup.ids[0])
        return fail(
            error, ENOENT,
            "no running container has the id, name or pod '%s': `sudo gctrace ps` lists those with .NET",
            selector->text);
    id = strdup(lookup.ids[0]);
    if (!id)
        return fail(error, ENOMEM, "out of memory");
    free(selector->text);
    selector->text = id;
    return 0;
}

static int resolve_cgroup(const struct selector *selector, struct error *error)
{
    if (cgroup_exists(selector->text))
        return 0;
    return fail(error, ENOENT,
                "there is no cgroup %s: give its whole path, as in /proc/PID/cgroup, such as "
                "/system.slice/app.service",
                selector->text);
}

int selection_resolve(struct selection *selection, struct error *error)
{
    int result = 0;

    for (size_t i = 0;
         i < selection->selectors.count && !selection->resolved && (!result || result == -ENOENT); i++) {
        struct selector *selector = &selection->selectors.items[i];

        result = (selector->kind == SELECT_CONTAINER ? resolve_container(selector, error)
                                                     : resolve_cgroup(selector, error))
                     ?: result;
    }
    selection->resolved = !result;
    return result;
}

bool selection_takes(const struct selection *selection, const struct proc *proc)
{
    struct container container;
    bool knows_container = false;

    for (size_t i = 0; i < selection->selectors.count; i++) {
        const struct selector *selector = &selection->selectors.items[i];

        if (selector->kind == SELECT_CONTAINER && !knows_container) {
            container_of(proc, &container);
            knows_container = true;
        }
        if (selector->kind == SELECT_CONTAINER ? names(selector->text, &container)
                                               : cgroup_holds(selector->text, proc))
            return true;
    }
    return !selection->selectors.count;
}

void selection_free(struct selection *selection)
{
    for (size_t i = 0; i < selection->selectors.count; i++)
        free(selection->selectors.items[i].text);
    free(selection->selectors.items);
    *selection = (struct selection){0};
}

int selection_check_consent(const struct proc *proc, struct error *error)
{
    static const char *const noes[] = {"", "0", "false", "no", "off"};
    SCOPED_MEMORY char *value = proc_getenv(proc, OPT_OUT_VARIABLE);
    bool opted_out = value != NULL;

    for (size_t i = 0; opted_out && i < ARRAY_SIZE(noes); i++)
        opted_out = strcasecmp(text_trim(value), noes[i]) != 0;
    return opted_out ? fail(error, ECANCELED,
                            "process %d has opted out by " OPT_OUT_VARIABLE ": only -p %d traces it",
                            proc->pid, proc->pid)
                     : 0;
}
