#include "format/text/text_methods.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/summary.h"

static void write_row(FILE *out, const struct method *method, const char *module)
{
    fprintf(out, "%016" PRIx64 " %7u %-4s %08x ", method->address, method->size,
            method_is_precompiled(method) ? "r2r" : "jit", method->token);
    text_show(out, module ? basename(module) : "?");
    putc('!', out);
    text_show(out, method->name);
    putc('\n', out);
}

void methods_write_text(FILE *out, const struct process_result *process, const struct identities *identities)
{
    summary_write_header(out, process);
    fprintf(out, "%-16s %7s %-4s %-8s %s\n", "ADDRESS", "SIZE", "CODE", "TOKEN", "MODULE!METHOD");
    for (const struct method *method = identities->first; method; method = method->next) {
        const struct module *module = identities_module_of(identities, method);

        if (method->ended_ns == NOT_ENDED)
            write_row(out, method, module ? module->path : NULL);
    }
    summary_write_losses(out, process);
}

void methods_write_perf_map(FILE *out, const struct identities *identities)
{
    for (const struct method *method = identities->first; method; method = method->next) {
        if (method->ended_ns == NOT_ENDED) {
            fprintf(out, "%" PRIx64 " %x ", method->address, method->size);
            text_show(out, method->name);
            putc('\n', out);
        }
    }
}
