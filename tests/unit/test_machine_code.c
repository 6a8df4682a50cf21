/* What a walk takes for a return address can be any number. None may cause a fault or pass for a method. */
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "probe/stacks/machine_code.h"

#define DATA_BYTES ((size_t)128 * 1024)

/* Pointers and small numbers, as in a heap, between two pages that cannot be read. */
static uint64_t *guarded_data(uint64_t *seed)
{
    size_t page = (size_t)getpagesize();
    char *all = mmap(NULL, DATA_BYTES + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *words = (uint64_t *)(all + page);

    assert_int_equal(mprotect(words, DATA_BYTES, PROT_READ | PROT_WRITE), 0);
    for (size_t i = 0; i < DATA_BYTES / sizeof(*words); i++)
        words[i] = random_below(seed, 8)
                       ? random_below(seed, 100)
                       : (uintptr_t)all + (random_below(seed, DATA_BYTES + 2 * page) & ~7ULL);
    return words;
}

TEST(numbers_at_the_ends_of_the_address_space_are_no_code)
{
    for (uintptr_t number = -5000; number != 5000; number++) {
        assert_false(machine_code_follows_call(number));
        assert_int_equal(machine_code_jitted_start(number), 0);
    }
}

TEST(data_is_no_method_even_beside_a_page_that_cannot_be_read)
{
    uint64_t seed = 1;
    uintptr_t data = (uintptr_t)guarded_data(&seed);

    for (uintptr_t offset = -16; offset != 16; offset++) {
        assert_int_equal(machine_code_jitted_start(data + offset), 0);
        assert_false(machine_code_follows_call(data + DATA_BYTES + 17 + offset));
    }
    assert_int_equal(machine_code_jitted_start(data + DATA_BYTES / 2), 0);
    assert_int_equal(machine_code_jitted_start(data + DATA_BYTES), 0);
}

TEST(each_form_of_call_is_known)
{
    /* From Intel's manual: relative; through rax, [rax], [rax + 8], [rsp + 8], [rip + 0] and [rsp + 256]. */
    static const uint8_t calls[][8] = {
        {0, 0, 0, 0xe8, 1, 0, 0, 0},       {0, 0, 0, 0, 0, 0, 0xff, 0xd0},    {0, 0, 0, 0, 0, 0, 0xff, 0x10},
        {0, 0, 0, 0, 0, 0xff, 0x50, 8},    {0, 0, 0, 0, 0xff, 0x54, 0x24, 8}, {0, 0, 0xff, 0x15, 0, 0, 0, 0},
        {0, 0xff, 0x94, 0x24, 0, 1, 0, 0},
    };
    static const uint8_t jump[8] = {0, 0, 0xff, 0x25, 0, 0, 0, 0};

    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        assert_true(machine_code_follows_call((uintptr_t)calls[i] + sizeof(calls[i])));
    assert_false(machine_code_follows_call((uintptr_t)jump + sizeof(jump)));
}

RUN_TESTS(CASE(numbers_at_the_ends_of_the_address_space_are_no_code),
          CASE(data_is_no_method_even_beside_a_page_that_cannot_be_read), CASE(each_form_of_call_is_known))
