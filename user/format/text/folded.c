#include "format/text/folded.h"

#include "view/flame.h"

/* The format has no escapes, so what would end a frame or a line is replaced. */
static void write_folded_frame(FILE *out, const char *name, char separator)
{
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        putc(*at == ';' || *at < ' ' || *at == 0x7f ? '_' : *at, out);
    putc(separator, out);
}

void folded_write(FILE *out, const struct profile *profile)
{
    for (size_t i = 0; i < flame_site_count(profile); i++) {
        const struct site *site = flame_site(profile, i);

        if (site->list == LIST_PROMOTED)
            write_folded_frame(out, PROMOTED_FRAME, ';');
        for (size_t frame = site->depth; frame--;)
            write_folded_frame(out, site->frames[frame]->name, ';');
        write_folded_frame(out, site->type->name, ' ');
        fprintf(out, "%llu\n", (unsigned long long)site->sum.bytes);
    }
}
