/* The C# compiler names what it makes as <Owner>K__Rest, where K says what it is (GeneratedNameKind in
 * Roslyn):
 *
 *     Shop+<Load>d__4.MoveNext                 Shop.Load                an async method or an iterator
 *     Shop+<>c__DisplayClass2_0.<Load>b__1     Shop.Load (lambda 1)     a lambda with captured variables
 *     Shop.<Load>g__Parse|2_0                  Shop.Load.Parse          a local function
 *     Program+<>c+<<<Main>$>b__0_3>d.MoveNext  Program.Main (lambda 3)  an async lambda at the top level
 */
#include "analysis/stacks/frame_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define MAX_NESTING 8
#define TASKS "System.Threading.Tasks."
#define COMPILER_SERVICES "System.Runtime.CompilerServices."

/* Each is the start of a name without its type arguments. The first that fits counts. */
static const struct {
    const char *start;
    enum frame_role role;
} machinery[] = {
    {COMPILER_SERVICES "AsyncTaskMethodBuilder`1+AsyncStateMachineBox`1.", ROLE_RESUMER},
    {COMPILER_SERVICES "PoolingAsyncValueTaskMethodBuilder`1+StateMachineBox`1.MoveNext", ROLE_RESUMER},
    {COMPILER_SERVICES "PoolingAsyncValueTaskMethodBuilder`1+StateMachineBox`1.Exec", ROLE_RESUMER},
    {COMPILER_SERVICES "AsyncMethodBuilderCore+ContinuationWrapper.Invoke", ROLE_RESUMER},
    {TASKS "Task.RunContinuations", ROLE_RESUMER},
    {TASKS "Task.FinishContinuations", ROLE_RESUMER},
    {TASKS "AwaitTaskContinuation", ROLE_RESUMER},
    {TASKS "TaskSchedulerAwaitTaskContinuation", ROLE_RESUMER},
    {TASKS "SynchronizationContextAwaitTaskContinuation", ROLE_RESUMER},
    {TASKS "ContinueWithTaskContinuation.Run", ROLE_RESUMER},
    {TASKS "Sources.ManualResetValueTaskSourceCore`1.SignalCompletion", ROLE_RESUMER},
    {"System.Threading.ThreadPool+<>c.", ROLE_RESUMER},
    {COMPILER_SERVICES "Async", ROLE_MACHINERY},
    {COMPILER_SERVICES "PoolingAsync", ROLE_MACHINERY},
    {COMPILER_SERVICES "TaskAwaiter", ROLE_MACHINERY},
    {COMPILER_SERVICES "ValueTaskAwaiter", ROLE_MACHINERY},
    {COMPILER_SERVICES "Configured", ROLE_MACHINERY},
    {COMPILER_SERVICES "YieldAwaitable", ROLE_MACHINERY},
    {"System.Environment.CallEntryPoint", ROLE_MACHINERY},
    {"System.Threading.ExecutionContext.Run", ROLE_MACHINERY},
    {TASKS "Task.Execute", ROLE_MACHINERY},
    {TASKS "Task.InnerInvoke", ROLE_MACHINERY},
    {TASKS "Task`1.InnerInvoke", ROLE_MACHINERY},
    {TASKS "Task+<>c.<.cctor>", ROLE_MACHINERY},
};

struct span {
    const char *at;
    const char *end;
};

static bool starts_without_arguments(const char *name, const char *start)
{
    for (unsigned open = 0; *name && *start; name++) {
        open += *name == '[';
        if (!open && *name != *start++)
            return false;
        open -= open && *name == ']';
    }
    return !*start;
}

/* The first of those characters that is within no brackets, or the end. */
static const char *find_outside(struct span text, const char *wanted)
{
    for (unsigned open = 0; text.at < text.end; text.at++) {
        if (!open && strchr(wanted, *text.at))
            break;
        open += *text.at == '<' || *text.at == '[';
        open -= open && (*text.at == '>' || *text.at == ']');
    }
    return text.at;
}

/* The kind of a name that the compiler made, with its owner; or 0. */
static char split_generated(struct span name, struct span *owner)
{
    *owner = (struct span){name.at + 1, name.at < name.end && *name.at == '<'
                                            ? find_outside((struct span){name.at + 1, name.end}, ">")
                                            : name.end};
    return owner->end + 1 < name.end ? owner->end[1] : '\0';
}

/* Dots in the name of a type have been replaced by hyphens. */
static void write_span(FILE *out, struct span text)
{
    for (; text.at < text.end; text.at++)
        putc(*text.at == '-' ? '.' : *text.at, out);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void write_method(FILE *out, struct span name, unsigned depth)
{
    struct span owner;
    char kind = split_generated(name, &owner);
    struct span rest = {owner.end + 2, name.end};
    const char *number = name.end;

    if (!kind || !strchr("dbg$", kind) || owner.at == owner.end || depth == MAX_NESTING) {
        write_span(out, name);
        return;
    }
    write_method(out, owner, depth + 1);
    while (rest.at < rest.end && *rest.at == '_')
        rest.at++;
    while (number > rest.at && number[-1] != '_')
        number--;
    if (kind == 'b')
        fprintf(out, " (lambda %.*s)", (int)(name.end - number), number);
    if (kind == 'g')
        fprintf(out, ".%.*s", (int)(find_outside(rest, "|") - rest.at), rest.at);
}

/* A name's parts: the author's type, the types that the compiler nested in it, their arguments, and the
 * method. */
struct parts {
    struct span type;
    struct span state_machine; /* empty unless the innermost type is one */
    struct span arguments;     /* empty if some of them are the method's */
    struct span method;
};

static bool split_name(const char *name, struct parts *parts)
{
    const char *end = name + strlen(name);
    const char *at = name;
    bool has_own_arguments = false;

    /* Up to the first part that starts with an angle bracket. */
    while ((at = find_outside((struct span){at, end}, "+.[")) < end && *at != '[' && at[1] != '<')
        at++;
    *parts = (struct parts){.type = {name, at}};
    while (*at == '+') {
        struct span nested = {at + 1, find_outside((struct span){at + 1, end}, "+.[")};
        struct span owner;
        char kind = split_generated(nested, &owner);

        if (kind != 'd' && kind != 'c')
            return false;
        parts->state_machine = kind == 'd' ? nested : (struct span){0};
        has_own_arguments |= memchr(owner.end, '`', (size_t)(nested.end - owner.end)) != NULL;
        at = nested.end;
    }
    parts->arguments = (struct span){at, find_outside((struct span){at, end}, ".")};
    parts->method = (struct span){parts->arguments.end + 1, end};
    if (has_own_arguments)
        parts->arguments = (struct span){0};
    return parts->method.at < end && (parts->state_machine.at || *parts->method.at == '<');
}

static bool is_body(const struct parts *parts)
{
    return parts->state_machine.at && !strcmp(parts->method.at, "MoveNext");
}

enum frame_role frame_role_of(const char *name)
{
    struct parts parts;

    for (size_t i = 0; i < ARRAY_SIZE(machinery); i++)
        if (starts_without_arguments(name, machinery[i].start))
            return machinery[i].role;
    return split_name(name, &parts) && is_body(&parts) ? ROLE_STATE_MACHINE : ROLE_PLAIN;
}

char *frame_source_name(const char *name)
{
    struct parts parts;
    char *text = NULL;
    size_t size;
    FILE *out;

    if (!split_name(name, &parts))
        return strdup(name);
    out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out, "%.*s%.*s.", (int)(parts.type.end - name), name,
            (int)(parts.arguments.end - parts.arguments.at), parts.arguments.at ?: "");
    write_method(out, parts.state_machine.at ? parts.state_machine : parts.method, 0);
    /* An iterator's other methods, of which the compiler writes some with their interface's name. */
    if (parts.state_machine.at && !is_body(&parts))
        fprintf(out, " (%s)", strrchr(name, '.') + 1);
    fclose(out);
    return text;
}
