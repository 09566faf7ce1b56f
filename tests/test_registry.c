/* The registry, the runtime and the builder's errors, as a program that hosts the library meets them. */
#include <tftrun/dialects/cpu.h>

#include "support.h"

START_TEST(contracts_are_found_by_name_in_their_order)
{
    static const int first = 1;
    static const int second = 2;
    static const int other = 3;
    ck_assert_ptr_null(tft_registry_contract(registry, "greeter/1", 0));
    MUST(tft_registry_add_contract(registry, "greeter/1", &first));
    MUST(tft_registry_add_contract(registry, "greeter/2", &other));
    MUST(tft_registry_add_contract(registry, "greeter/1", &second));
    ck_assert_ptr_eq(tft_registry_contract(registry, "greeter/1", 0), &first);
    ck_assert_ptr_eq(tft_registry_contract(registry, "greeter/1", 1), &second);
    ck_assert_ptr_null(tft_registry_contract(registry, "greeter/1", 2));
    ck_assert_ptr_null(tft_registry_contract(registry, "greeter/1", -1));
    ck_assert_ptr_eq(tft_registry_contract(registry, "greeter/2", 0), &other);
}
END_TEST

START_TEST(a_builder_keeps_its_first_error)
{
    tft_device *device = NULL;
    tft_builder *builder = NULL;
    MUST(tft_runtime_device(make_runtime(NULL, NULL), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .batch = 1}, &builder));
    tft_value *x = tft_builder_input(builder, TFT_TENSOR(TFT_F32, 2, 3));
    tft_builder_fail(builder, NULL);
    ck_assert(tft_add(builder, x, x) && !tft_builder_failed(builder));
    ck_assert(!tft_matmul(builder, x, x) && tft_builder_failed(builder));
    tft_builder_fail(builder, tft_bad_input("a later error"));
    ck_assert_ptr_null(tft_add(builder, x, x));
    must_refuse(tft_builder_error(builder), "cannot multiply f32[2,3] by f32[2,3]");
    tft_builder_destroy(builder);
}
END_TEST

START_TEST(a_device_tells_what_its_backend_opened)
{
    tft_runtime *runtime = make_runtime("cpu_openblas", NULL);
    tft_device *device = NULL;
    MUST(tft_runtime_set_option(runtime, "threads", "3"));
    MUST(tft_runtime_set_option(runtime, "cpu-vectors", "portable"));
    MUST(tft_runtime_device(runtime, &device));
    const tft_device_info *info = tft_device_get_info(device);
    ck_assert_uint_eq(info->struct_size, sizeof *info);
    ck_assert_int_eq(((const tft_cpu_services *)info->services)->thread_count, 3);
    ck_assert_ptr_nonnull(strstr(info->description, "3 threads, portable kernels"));
    ck_assert(!(info->features & (TFT_CPU_AVX2 | TFT_CPU_AVX512)) && !info->mixed_type);
}
END_TEST

START_TEST(a_derived_runtime_has_options_of_its_own)
{
    tft_runtime *parent = make_runtime(NULL, "baseline");
    tft_runtime *child = NULL;
    MUST(tft_runtime_set_option(parent, "threads", "5"));
    MUST(tft_runtime_derive(parent, NULL, &child));
    MUST(tft_runtime_set_option(child, "kernel", "tiled"));
    ck_assert_int_eq(tft_runtime_threads(child), 5);
    ck_assert_str_eq(tft_runtime_string(child, "kernel"), "tiled");
    ck_assert_str_eq(tft_runtime_string(parent, "kernel"), "baseline");
    tft_runtime_destroy(child);
}
END_TEST

START_TEST(a_backend_cannot_take_a_name_that_is_in_use)
{
    tft_backend twin = *tft_registry_backend(registry, 0);
    if (_i) twin.name = "auto";
    tft_error *error = tft_registry_add_backend(registry, &twin);
    ck_assert(error && strstr(tft_error_message(error), "there already is a backend"));
    tft_error_destroy(error);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, contracts_are_found_by_name_in_their_order);
    tcase_add_test(tests, a_builder_keeps_its_first_error);
    tcase_add_test(tests, a_device_tells_what_its_backend_opened);
    tcase_add_test(tests, a_derived_runtime_has_options_of_its_own);
    tcase_add_loop_test(tests, a_backend_cannot_take_a_name_that_is_in_use, 0, 2);
}
