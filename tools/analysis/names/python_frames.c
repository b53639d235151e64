#include "tools/analysis/names/python_frames.h"

#include "dump/base/count_of.h"

#include <ctype.h>
#include <string.h>

static const char *const CONTAINER_PACKAGES[] = {"numpy/", "pandas/", "scipy/", "pyarrow/"};

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

enum python_origin python_origin_of(const char *source_path) {
    const char *installed = strstr(source_path, "/site-packages/");
    installed = installed ? installed : strstr(source_path, "/dist-packages/");
    if (installed) {
        for (size_t i = 0; i < COUNT_OF(CONTAINER_PACKAGES); i++)
            if (after(strchr(installed + 1, '/') + 1, CONTAINER_PACKAGES[i]))
                return PYTHON_FOUNDATION;
        return PYTHON_PACKAGE;
    }
    // numpy before 1.25 makes a wrapper for each function, under the second of these names.
    bool is_foundation =
        after(source_path, "<frozen ") || after(source_path, "<__array_function__ ") ||
        strstr(source_path, "/lib/python3") || strstr(source_path, "/lib64/python3");
    return is_foundation ? PYTHON_FOUNDATION : PYTHON_OWN;
}

const char *python_short_path(const char *source_path) {
    const char *name = basename(source_path);
    if (name == source_path || !after(name, "__"))
        return name;
    const char *slash = memrchr(source_path, '/', name - 1 - source_path);
    return slash ? slash + 1 : source_path;
}

bool is_python_interpreter(const char *module, const char *function) {
    const char *version = after(module + (after(module, "lib") ? strlen("lib") : 0), "python");
    if (version && (!*version || isdigit((unsigned char)*version)))
        return true;
    // An extension module's functions may have such names too, as numpy's do.
    return !strstr(module, ".so") && (after(function, "Py") || after(function, "_Py"));
}
