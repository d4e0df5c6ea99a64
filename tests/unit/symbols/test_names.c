#include "unit.h"

#include "base/memory.h"
#include "symbols/demangle.h"
#include "symbols/role.h"

#include <string.h>

static void expect_role(enum code_role role, const char *names)
{
    AUTO_FREE char *copy = must_strdup(names);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, "|"));)
        if (code_role_of(name, NULL, NULL) != role)
            fail_msg("%s has role %d, not %d", name, code_role_of(name, NULL, NULL), role);
}

TEST(wrappers_of_well_known_programs)
{
    expect_role(
        CODE_ALLOCATOR,
        "xmalloc|xcalloc|xrealloc|xzalloc|xnmalloc|xnrealloc|xpalloc|xreallocarray|lisp_malloc|"
        "g_malloc|g_malloc0|g_malloc0_n|g_try_malloc0_n|g_realloc_n|g_slice_alloc0|"
        "jv_mem_alloc|jv_mem_calloc|jv_mem_realloc|jv_mem_alloc_unguarded|"
        "zmalloc|zcalloc|zrealloc|ztrymalloc_usable|ztryrealloc_usable|"
        "PyMem_RawMalloc|_PyMem_RawRealloc|PyObject_Malloc|_PyObject_Calloc|"
        "CRYPTO_malloc|CRYPTO_zalloc|sqlite3MemMalloc|sqlite3DbMallocRaw|sqlite3_malloc64|"
        "av_malloc|av_mallocz|av_malloc_array|ngx_alloc|ngx_palloc|ngx_pnalloc|ngx_pcalloc|"
        "apr_palloc|palloc0|repalloc|ruby_xmalloc2|Perl_safesysmalloc|Perl_safesysrealloc|"
        "l_alloc|luaM_malloc_|Tcl_Alloc|ckalloc|malloc_or_die|safe_malloc|my_malloc|"
        "aligned_alloc|posix_memalign|xmalloc.part.0|malloc@plt|"
        "operator new|operator new[]|operator new(unsigned long)|Node::operator new|"
        "std::__new_allocator<int>::allocate|llvm::safe_malloc|QArrayData::allocate|"
        "__rust_alloc|__rust_alloc_zeroed|__rdl_realloc|__rg_alloc");
    expect_role(CODE_COPIER, "strdup|__strdup|__GI___strdup|strndup|xstrdup|g_strdup|g_strndup|"
                             "g_memdup2|g_strdup_printf|g_strdup_vprintf|g_strconcat|asprintf|"
                             "__vasprintf_internal|__asprintf_chk|jv_mem_strdup|"
                             "std::__cxx11::basic_string<char>::_M_create");
    expect_role(CODE_LIBRARY, "std::vector<std::__cxx11::basic_string<char> >::_M_realloc_insert<>|"
                              "std::make_unique<Node>|alloc::raw_vec::finish_grow|"
                              "<alloc::alloc::Global as core::alloc::Allocator>::grow|"
                              "_IO_file_doallocate");
}

TEST(functions_that_only_sound_like_wrappers)
{
    expect_role(CODE_OWN, "main|leak_malloc|leaky_realloc|test_calloc|copy_with_strdup|via_malloc|"
                          "prealloc|buffer_prealloc|dealloc|list_dealloc|av_frame_alloc|node_alloc|"
                          "allocate_buffers|shmem_allocate_segment|malloc_stats_report|"
                          "realloc_table|handle_client_request_body_malloc|clone|"
                          "Cache::allocate|Parser::_M_create|jv_string_sized||_|"
                          "std::_Function_handler<void (), main::{lambda()#1}>::_M_invoke");
}

TEST(library_code_by_its_place)
{
    assert_int_equal(code_role_of(NULL, NULL, "/lib/libc.so.6"), CODE_LIBRARY);
    assert_int_equal(code_role_of("clone", NULL, "/lib/libc-2.31.so"), CODE_START_UP);
    assert_int_equal(code_role_of("f", "/usr/include/c++/12/bits/stl_tree.h", "/a"), CODE_LIBRARY);
    assert_int_equal(code_role_of(NULL, NULL, "/lib/libc-client.so"), CODE_OWN);
    assert_int_equal(code_role_of(NULL, NULL, "/lib/libcairo.so.2"), CODE_OWN);
}

TEST(readable_names)
{
    const char *const cases[][2] = {
        {"_ZN5store5Cache3addEi", "store::Cache::add"},
        {"_ZN5store5Cache3addEi.isra.0.cold", "store::Cache::add"},
        {"_Znwm@@GLIBCXX_3.4", "operator new"},
        {"_Z4makeIiEPT_v", "make<int>"},
        {"_ZN5store5cache3add17h0123456789abcdefE.llvm.123", "store::cache::add"},
        {"_ZN26_$LT$a..cold..B$u20$as$GT$1f17h0123456789abcdefE", "<a::cold::B as>::f"},
        {"_RNvNtCs1234_5store5cache3add", "store::cache::add"},
        {"parse.constprop.0", "parse"},
        {"main.main", "main.main"},
        {"_Znot_mangled", "_Znot_mangled"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = readable_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrappers_of_well_known_programs),
        cmocka_unit_test(functions_that_only_sound_like_wrappers),
        cmocka_unit_test(library_code_by_its_place),
        cmocka_unit_test(readable_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
