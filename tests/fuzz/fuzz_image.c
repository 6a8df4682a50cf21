/* A ReadyToRun image with its metadata. */
#include "base/scope.h"
#include "base/util.h"
#include "fuzz.h"
#include "symbols/lines/new_arrays.h"

#define LOOKUPS 64

static const struct r2r *find_itself(void *image, struct cursor name)
{
    return name.left % 4 ? image : NULL;
}

static void look_for_array(struct r2r *image, const struct r2r_method *method, struct cursor code)
{
    struct cursor debug_info = r2r_debug_info(image, method->function);
    struct cursor as_jitted = debug_info;
    struct il_map map = {0};

    il_map_read_jitted(&map, &as_jitted, 8 + method->function % 4);
    map.bounds.count = 0;
    il_map_read_image(&map, &debug_info, image->major_version);
    code.left = min_u64(code.left, 1 + method->size % 256);
    new_array_il_offset(
        &(struct new_array){image, &(struct pdb){0}, method->token, &map, code, "System.Byte[]"});
    free(map.bounds.items);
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
            look_for_array(&image, &method, cursor_over(bytes, size));
            r2r_method_free(&method);
        }
    }
    r2r_close(&image);
    return 0;
}
