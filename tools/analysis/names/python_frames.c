#include "tools/analysis/names/python_frames.h"

#include "dump/base/count_of.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char *const CONTAINER_PACKAGES[] = {"numpy/", "pandas/", "scipy/", "pyarrow/"};

// The standard library's modules that are written in Python, each between spaces.
static const char STANDARD_MODULES[] =
    " _collections_abc _compat_pickle _compression _markupbase _py_abc _pydecimal _pyio"
    " _sitebuiltins _strptime _threading_local _weakrefset abc argparse ast asynchat asyncio"
    " asyncore base64 bdb bisect bz2 cProfile calendar cmd code codecs codeop collections colorsys"
    " compileall concurrent configparser contextlib contextvars copy copyreg csv ctypes curses"
    " dataclasses datetime dbm decimal difflib dis distutils doctest email encodings enum filecmp"
    " fileinput fnmatch fractions ftplib functools genericpath getopt getpass gettext glob"
    " graphlib gzip hashlib heapq hmac html http imaplib imp importlib inspect io ipaddress json"
    " keyword linecache locale logging lzma mailbox mimetypes modulefinder multiprocessing netrc"
    " ntpath numbers opcode operator optparse os pathlib pdb pickle pickletools pkgutil platform"
    " plistlib poplib posixpath pprint profile pstats pty py_compile pydoc queue quopri random re"
    " reprlib rlcompleter runpy sched secrets selectors shelve shlex shutil signal site smtplib"
    " socket socketserver sqlite3 sre_compile sre_constants sre_parse ssl stat statistics string"
    " stringprep struct subprocess symtable sysconfig tarfile tempfile textwrap threading timeit"
    " tkinter token tokenize tomllib trace traceback tracemalloc tty types typing unittest urllib"
    " uuid warnings wave weakref webbrowser wsgiref xml xmlrpc zipapp zipfile zipimport zoneinfo ";

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// A freezer such as PyInstaller gives each file a path from the top of its package. Other files
// have had absolute paths since Python 3.9.
static bool is_frozen_foundation(const char *source_path) {
    const char *archive = strstr(source_path, "library.zip/");
    source_path = archive ? archive + strlen("library.zip/") : source_path;
    for (size_t i = 0; i < COUNT_OF(CONTAINER_PACKAGES); i++)
        if (after(source_path, CONTAINER_PACKAGES[i]))
            return true;
    char word[32];
    snprintf(word, sizeof word, " %.*s ", (int)strcspn(source_path, "/. "), source_path);
    return word[strlen(word) - 1] == ' ' && strstr(STANDARD_MODULES, word);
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
    bool is_foundation = after(source_path, "<frozen ") ||
                         after(source_path, "<__array_function__ ") ||
                         strstr(source_path, "/lib/python3") ||
                         strstr(source_path, "/lib64/python3") || is_frozen_foundation(source_path);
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
