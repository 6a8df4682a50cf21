/* A ReadyToRun image with its metadata. */
#include "base/scope.h"
#include "base/util.h"
#include "fuzz.h"
#include "symbols/r2r.h"

#define LOOKUPS 64

static const struct r2r *find_itself(void *image, struct cursor name)
{
    return name.left % 4 ? image : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED_FD int fd = file_of(bytes, size);
    struct r2r image;
    size_t functions =
        r2r_open(&image, fd, 0) && image.function_size ? image.functions.left / image.function_size : 0;

    /* From the last, since instantiations come after the plain methods. */
    for (size_t i = 0; i < min_u64(functions, LOOKUPS); i++) {
        struct cursor function = image.functions;
        struct r2r_method method;

        cursor_take(&function, (i % 2 ? i * (functions / LOOKUPS) : functions - 1 - i) * image.function_size);
        if (r2r_method_at(&image, cursor_u32(&function), &(struct r2r_resolver){find_itself, &image},
                          &method)) {
            EXPECT(method.owner && method.name && method.arguments);
            r2r_method_free(&method);
        }
    }
    r2r_close(&image);
    return 0;
}
