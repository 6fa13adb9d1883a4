/* What every unit test needs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "retryd/base/random.h"
#include "retryd/config/config.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }
#define T(name) cmocka_unit_test(name)

/* The default policy with some "section.key=value" applied. */
#define POLICY(...) policy_with((char *const[]){__VA_ARGS__, NULL})

static inline struct policy policy_with(char *const *assignments)
{
    struct config_notes notes = {0};
    struct config *config =
        must(config_load(&(struct config_sources){.assignments = assignments}, &notes));
    struct policy policy = config->policy;
    config_notes_clear(&notes);
    config_release(config);
    return policy;
}

static inline void assert_slice(struct slice slice, const char *wanted)
{
    char *text = slice_dup(slice);
    assert_string_equal(text, wanted);
    free(text);
}
