/* The image reader on a real image that is damaged at random. `make test` unpacks the runtime that has it. */
#include "unit.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/scope.h"
#include "symbols/r2r.h"

static const struct r2r *find_itself(void *image, struct cursor name)
{
    (void)name;
    return image;
}

/* Returns how many of some addresses, spread over the image, have a method. */
static unsigned name_some(int fd, uint64_t size)
{
    struct r2r image;
    unsigned named = 0;

    for (uint32_t rva = r2r_open(&image, fd, 0) ? 0 : UINT32_MAX; rva < size + 0x20000; rva += 1999) {
        struct r2r_method method;

        if (r2r_method_at(&image, rva, &(struct r2r_resolver){find_itself, &image}, &method)) {
            assert_true(method.owner && method.name && method.arguments);
            named++;
            r2r_method_free(&method);
        }
    }
    r2r_close(&image);
    return named;
}

static int open_real_image(void)
{
    glob_t found;
    int fd;

    assert_int_equal(glob("build/dotnet/10/shared/Microsoft.NETCore.App/*/System.Linq.dll", 0, NULL, &found),
                     0);
    fd = open(found.gl_pathv[0], O_RDONLY);
    globfree(&found);
    return fd;
}

TEST(damage_costs_names_and_nothing_else)
{
    SCOPED_FD int copy = memfd_create("image", 0);
    SCOPED_FD int original = open_real_image();
    uint64_t seed = 8;
    uint64_t size = (uint64_t)sendfile(copy, original, NULL, INT32_MAX);

    assert_true(name_some(copy, size) > 100);
    for (int round = 0; round < 300; round++) {
        lseek(copy, 0, SEEK_SET);
        assert_int_equal(sendfile(copy, original, &(off_t){0}, size), size);
        for (uint64_t count = random_below(&seed, 2000); count; count--)
            assert_int_equal(pwrite(copy, &(uint64_t){random_next(&seed)}, 1,
                                    (off_t)random_below(&seed, count == 1 ? 1024 : size)),
                             1);
        assert_int_equal(ftruncate(copy, (off_t)(round % 10 ? size : random_below(&seed, size))), 0);
        name_some(copy, size);
    }
    assert_int_equal(ftruncate(copy, 0), 0);
    assert_int_equal(name_some(copy, size), 0);
}

TEST(no_more_of_an_image_is_read_than_the_limit)
{
    SCOPED_FD int copy = memfd_create("image", 0);
    SCOPED_FD int original = open_real_image();
    struct pe pe;

    assert_true(sendfile(copy, original, NULL, INT32_MAX) > 0);
    assert_int_equal(ftruncate(copy, UINT32_MAX), 0);
    assert_true(pe_open(&pe, copy, 0));
    pe.sections[0].size = INT32_MAX;
    assert_true(pe_read(&pe, (struct pe_directory){pe.sections[0].rva, MAX_IMAGE_BYTES + 1}).failed);
    assert_false(pe_read(&pe, (struct pe_directory){pe.sections[0].rva, MAX_IMAGE_BYTES / 8}).failed);
    assert_true(pe_read(&pe, (struct pe_directory){pe.sections[0].rva, MAX_IMAGE_BYTES / 8 * 7}).failed);
    pe_close(&pe);
}

RUN_TESTS(CASE(damage_costs_names_and_nothing_else), CASE(no_more_of_an_image_is_read_than_the_limit))
