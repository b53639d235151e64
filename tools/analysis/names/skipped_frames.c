#include "tools/analysis/names/skipped_frames.h"

#include <string.h>
#include <strings.h>

#include "dump/profile/array.h"

// In these lists a final '*' stands for any ending.
// clang-format off
static const char *const WRAPPERS[] = {
    // C and C++
    "malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
    "valloc", "pvalloc", "operator new*", "strdup", "strndup", "wcsdup", "__strdup", "__strndup",
    "asprintf", "vasprintf", "__asprintf*", "__vasprintf*", "getline", "getdelim", "__libc_malloc",
    "__libc_calloc", "__libc_realloc", "__libc_reallocarray", "__cxa_allocate_exception",
    "xmalloc", "xcalloc", "xzalloc", "xrealloc", "xreallocarray", "xnmalloc", "xmemdup", "xstrdup",
    "xstrndup", "xasprintf",
    // Allocators, in the profiles that they write themselves
    "mallocx", "rallocx", "je_*", "_rjem_*", "prof_backtrace*", "tc_malloc*", "tc_calloc",
    "tc_realloc", "tc_new*", "tc_memalign", "tc_posix_memalign", "tcmalloc::*",
    // Rust
    "__rust_alloc*", "__rust_realloc", "__rdl_*", "__rg_*", "__rustc::*",
    // Go's way into C
    "_cgo_*", "runtime.asmcgocall*", "runtime.cgocall",
    // Redis and Valkey
    "zmalloc*", "zcalloc*", "zrealloc*", "ztrymalloc*", "ztrycalloc*", "ztryrealloc*", "zstrdup",
    "valkey_malloc", "valkey_calloc", "valkey_realloc", "sdsnew*", "_sdsnewlen", "sdstrynewlen",
    "sdsempty", "sdsdup", "sdsMakeRoomFor*", "_sdsMakeRoomFor", "sdsResize", "sdsRemoveFreeSpace",
    "sdsgrowzero", "sdscat*", "sdscpy*", "sdsfromlonglong", "sds_malloc", "sds_realloc",
    "RM_Alloc", "RM_Calloc", "RM_Realloc", "RM_Strdup",
    // Python
    "PyMem_*", "_PyMem_*", "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc",
    "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc", "_PyObject_New*",
    "_PyObject_GC_New*", "_PyObject_GC_Malloc", "_PyObject_GC_Calloc", "_PyObject_GC_Alloc",
    "_PyObject_GC_Resize", "gc_alloc", "PyType_GenericAlloc", "_PyType_AllocNoTrack",
    // PostgreSQL
    "palloc*", "repalloc*", "pstrdup", "pnstrdup", "psprintf", "MemoryContextAlloc*",
    "MemoryContextStrdup", "AllocSetAlloc*", "AllocSetRealloc", "GenerationAlloc*",
    "GenerationRealloc", "SlabAlloc*", "BumpAlloc*", "pg_malloc*", "pg_realloc", "pg_strdup",
    // HotSpot, the Java virtual machine
    "os::malloc", "os::realloc", "os::strdup*", "AllocateHeap", "ReallocateHeap",
    "CHeapObj::operator new*", "CHeapObjBase::operator new*", "ResourceObj::operator new*",
    "AnyObj::operator new*", "Chunk::operator new", "ChunkPool::allocate*", "Arena::grow",
    "Arena::Amalloc*", "Arena::Arealloc", "resource_allocate_bytes",
    // Other runtimes and common libraries
    "Perl_safesysmalloc", "Perl_safesyscalloc", "Perl_safesysrealloc", "ruby_xmalloc*",
    "ruby_xcalloc", "ruby_xrealloc*", "objspace_xmalloc*", "ngx_alloc", "ngx_calloc",
    "ngx_memalign", "ngx_palloc*", "ngx_pcalloc", "ngx_pnalloc", "g_malloc*", "g_try_malloc*",
    "g_realloc*", "g_try_realloc*", "g_strdup*", "g_strndup", "g_memdup*", "g_slice_alloc*",
    "CRYPTO_malloc", "CRYPTO_zalloc", "CRYPTO_realloc", "CRYPTO_strdup", "sqlite3_malloc*",
    "sqlite3_realloc*", "sqlite3Malloc*", "sqlite3Realloc", "sqlite3MemMalloc", "sqlite3MemRealloc",
};

static const char *const NAMESPACES[] = {
    "std::*", "__gnu_cxx::*", "__cxxabiv1::*", "alloc::*", "core::*", "hashbrown::*",
};

static const char *const RUNTIME_MODULES[] = {
    "libc.so*", "libc-2.*", "libpthread*", "ld-linux*", "ld-2.*", "libstdc++.so*", "libc++.so*",
    "libc++abi.so*", "libgcc_s.so*", "libjemalloc.so*", "libtcmalloc*", "libmimalloc*",
    "libheaptally*",
};

static const char *const INSTALLED_MODULES[] = {
    "/usr/lib*", "/usr/bin/*", "/usr/sbin/*", "/usr/local/lib*", "/lib/*", "/lib64/*", "/bin/*",
    "/sbin/*", "[*",
};

static const char *const INSTALLED_SOURCES[] = {
    "/usr/include/*", "/usr/local/include/*", "/usr/lib*", "/rustc/*", "/rust/deps/*",
};

// Anywhere in a path.
static const char *const PACKAGE_FOLDERS[] = {
    "/site-packages/", "/dist-packages/", "/lib-dynload/", "/node_modules/", "/.cargo/",
    "/go/pkg/mod/", "/vendor/", "/third_party/", "/_deps/",
};

static const char *const START_UP_FRAMES[] = {
    "_start", "__libc_start_*", "start_thread", "clone", "clone3", "__clone*", "libc.so.6+*",
    "execute_native_thread_routine", "std::rt::lang_start*", "std::sys::backtrace::__rust_begin*",
    "std::sys_common::backtrace::__rust_begin*", "runtime.main", "runtime.goexit*",
};

static const char *const CLONE_SUFFIXES[] = {
    ".cold", ".part", ".isra", ".constprop", ".lto_priv", ".localalias", ".llvm", ".__uniq",
    ".specialized",
};
// clang-format on

static bool is_listed(const char *name, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (name[same] && name[same] == list[i][same])
            same++;
        if (list[i][same] == '*' || name[same] == list[i][same])
            return true;
    }
    return false;
}

bool is_allocation_wrapper(const char *name) {
    return is_listed(name, WRAPPERS, COUNT_OF(WRAPPERS)) || strstr(name, "._Cfunc_") ||
           strstr(name, "._cgo_cmalloc");
}

bool is_named_like_malloc(const char *name) {
    static const char *const ENDINGS[] = {"malloc", "calloc", "realloc", "zalloc", "strdup"};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (length >= strlen(ENDINGS[i]) &&
            strcasecmp(name + length - strlen(ENDINGS[i]), ENDINGS[i]) == 0)
            return true;
    return false;
}

bool is_runtime_module(const char *file_name) {
    return is_listed(file_name, RUNTIME_MODULES, COUNT_OF(RUNTIME_MODULES));
}

bool is_shared_library(const char *file_name) {
    const char *extension = strrchr(file_name, '.');
    return *file_name == '[' || strstr(file_name, ".so.") || // "[vdso]", "libz.so.1"
           (extension && (strcmp(extension, ".so") == 0 || strcmp(extension, ".node") == 0));
}

static bool is_in_package_folder(const char *path) {
    for (size_t i = 0; i < COUNT_OF(PACKAGE_FOLDERS); i++)
        if (strstr(path, PACKAGE_FOLDERS[i]))
            return true;
    return false;
}

bool is_installed(const char *module_path) {
    return is_listed(module_path, INSTALLED_MODULES, COUNT_OF(INSTALLED_MODULES)) ||
           is_in_package_folder(module_path);
}

bool is_installed_source(const char *source_path) {
    return is_listed(source_path, INSTALLED_SOURCES, COUNT_OF(INSTALLED_SOURCES)) ||
           is_in_package_folder(source_path);
}

bool is_start_up_frame(const char *name) {
    return is_listed(name, START_UP_FRAMES, COUNT_OF(START_UP_FRAMES)) ||
           strstr(name, " <frozen importlib.") || strstr(name, " <frozen runpy>");
}

// Rust's "<Type as Trait>::method" belongs to its type, or to its trait if the type is a parameter
// or is built in. Either way, that is the first path in it.
static const char *first_path(const char *name) {
    const char *start = strstr(name, "::");
    if (!start)
        return name;
    while (start > name && !strchr("<([&*, ", start[-1]))
        start--;
    return start;
}

// The name of a C++ function follows the last space outside brackets, before its parameters.
static const char *after_return_type(const char *name) {
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (depth == 0 && ((*at == '(' && at > start) || strncmp(at, "::operator", 10) == 0))
            break;
        depth +=
            (*at == '<' || *at == '(' || *at == '{') - (*at == '>' || *at == ')' || *at == '}');
        if (depth == 0 && *at == ' ' && at[1] && strcmp(at, " const") != 0)
            start = at + 1;
    }
    return start + strspn(start, "*&");
}

bool is_standard_library_function(const char *name) {
    name = *name == '<' ? first_path(name) : after_return_type(name);
    return is_listed(name, NAMESPACES, COUNT_OF(NAMESPACES));
}

// Whether the text is nothing but clone suffixes and their numbers: ".constprop.0.cold".
static bool is_clone_suffix(const char *text) {
    while (*text) {
        size_t length = 0;
        for (size_t i = 0; i < COUNT_OF(CLONE_SUFFIXES) && !length; i++)
            if (strncmp(text, CLONE_SUFFIXES[i], strlen(CLONE_SUFFIXES[i])) == 0)
                length = strlen(CLONE_SUFFIXES[i]);
        if (!length)
            return false;
        text += length;
        if (*text == '.' && text[1] >= '0' && text[1] <= '9')
            text += 1 + strspn(text + 1, "0123456789");
    }
    return true;
}

void strip_build_suffixes(char *name) {
    enum { HASH_DIGITS = 16, HASH_BYTES = 3 + HASH_DIGITS };
    char *dot = strchr(name, '.'), *clone = strstr(name, " [clone .");
    if (clone)
        *clone = '\0';
    else if (dot && dot > name && is_clone_suffix(dot))
        *dot = '\0';
    size_t length = strlen(name);
    if (length > HASH_BYTES && strncmp(name + length - HASH_BYTES, "::h", 3) == 0 &&
        strspn(name + length - HASH_DIGITS, "0123456789abcdef") == HASH_DIGITS)
        name[length - HASH_BYTES] = '\0';
}
