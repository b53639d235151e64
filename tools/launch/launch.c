#include "tools/launch/launch.h"

#include "dump/base/units.h"
#include "tools/base/folders.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/launch/library.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A sampled peak runs high by a few standard errors, which shrink with the root of the rate.
#define PEAK_RATE "16K"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static bool every_process_dumps, no_process_dumps, has_exit_pid;
static int keeps_own_malloc;

// NULL if the variable is unset or blank.
static const char *get_setting(const char *name) {
    char *variable = format_text(SETTING_PREFIX "%s", name);
    const char *value = getenv(variable);
    free(variable);
    return value && !text_is(value, "") ? value : NULL;
}

// NULL removes it.
static void put_setting(const char *name, const char *value) {
    char *variable = format_text(SETTING_PREFIX "%s", name);
    if ((value ? setenv(variable, value, true) : unsetenv(variable)) != 0)
        die("out of memory");
    free(variable);
}

static const char *parse_setting_flag(const struct flag *flag, const char *text) {
    static char problem[256];
    const struct setting *setting = flag->value;
    text = text ? text : "1";
    if (text_is(text, "") || !setting->parse(text, &(struct settings){0})) {
        snprintf(problem, sizeof problem, "expected %s", setting->expected);
        return problem;
    }
    put_setting(setting->name, text);
    return NULL;
}

static struct flag flag_for(const struct setting *setting) {
    static const struct flag_kind VALUE = {parse_setting_flag, COMPLETE_NOTHING};
    static const struct flag_kind PATH = {parse_setting_flag, COMPLETE_FILE};
    static const struct flag_kind FOLDER = {parse_setting_flag, COMPLETE_DIRECTORY};
    char *name = format_text("%s", setting->name);
    for (char *letter = name; *letter; letter++)
        *letter = *letter == '_' ? '-' : (char)tolower(*letter);
    struct flag flag = {name, &VALUE, (void *)setting, setting->argument, .help = setting->meaning};
    if (flag.argument && setting->default_text)
        flag.help = format_text("%s (default: %s)", setting->meaning, setting->default_text);
    if (flag.argument && strcmp(flag.argument, "DIR") == 0)
        flag.kind = &FOLDER;
    if (strcmp(name, "out") == 0) {
        flag.kind = &PATH;
        flag.letter = 'o';
    } else if (strcmp(name, "at-exit") == 0) {
        flag.help = "every process dumps at exit, and not only the command";
        flag.given = &every_process_dumps;
    } else if (strcmp(name, "exit-pid") == 0) {
        flag.given = &has_exit_pid;
    } else if (strcmp(name, "peak") == 0) {
        flag.help = format_text("%s; the default rate is then " PEAK_RATE, setting->meaning);
    }
    return flag;
}

const struct flag *setting_flags(void) {
    static struct flag *flags;
    if (flags)
        return flags;
    flags = calloc(SETTING_COUNT + 3, sizeof *flags);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        flags[i] = flag_for(&SETTINGS[i]);
    flags[SETTING_COUNT] = (struct flag){"no-at-exit", &FLAG_SWITCH, &no_process_dumps,
                                         .help = "no process dumps at exit"};
    static const char *const ALLOCATORS[] = {"jemalloc", "own", NULL};
    flags[SETTING_COUNT + 1] = (struct flag){
        "malloc",
        &FLAG_CHOICE,
        &keeps_own_malloc,
        "WHOSE",
        .choices = ALLOCATORS,
        .help = "jemalloc, which is the default, or own: the one that the program would have had"};
    return flags;
}

// A bad value in the inherited environment is the library's to report.
static void read_settings(struct settings *settings) {
    *settings = (struct settings){0};
    settings_set_defaults(settings);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const char *value = get_setting(SETTINGS[i].name);
        if (value)
            SETTINGS[i].parse(value, settings);
    }
}

// Children that start in other directories then write to the same place.
static void make_absolute(const char *name, const char *path, bool is_pattern) {
    char folder[PATH_MAX], escaped[2 * PATH_MAX], *end = escaped;
    if (!*path || *path == '/' || !getcwd(folder, sizeof folder))
        return;
    for (const char *letter = folder; *letter; letter++) {
        if (is_pattern && *letter == '%')
            *end++ = '%';
        *end++ = *letter;
    }
    *end = '\0';
    path += strncmp(path, "./", 2) == 0 ? 2 : strcmp(path, ".") == 0;
    char *absolute = format_text("%s/%s", folder[1] ? escaped : "", path);
    put_setting(name, absolute);
    free(absolute);
}

// Returns whether only the command is to dump. An EXIT_PID that was inherited is an outer run's.
static bool choose_who_dumps(const struct settings *settings) {
    if (no_process_dumps && (settings->peak || every_process_dumps))
        die("--no-at-exit cannot go with --%s", settings->peak ? "peak" : "at-exit");
    bool all_were_asked = every_process_dumps || (settings->at_exit && !settings->exit_pid);
    if (no_process_dumps || !get_setting("AT_EXIT"))
        put_setting("AT_EXIT", no_process_dumps ? "0" : "1");
    if (!has_exit_pid)
        put_setting("EXIT_PID", NULL);
    return !all_were_asked && !has_exit_pid;
}

// GLib before 2.76 hands freed blocks to other callers, so samples would accuse the wrong one. This
// is all that later versions do.
static void turn_pools_off(void) {
    setenv("G_SLICE", "always-malloc", false);
}

void launch_prepare_or_die(char **argv, struct launch *launch) {
    const char *library = keeps_own_malloc ? OWN_MALLOC_LIBRARY : JEMALLOC_LIBRARY;
    *launch = (struct launch){.argv = argv, .library = find_library_or_die(library)};
    struct settings *settings = &launch->settings;
    read_settings(settings);
    if (settings->peak && !get_setting("RATE"))
        put_setting("RATE", PEAK_RATE);
    make_absolute("OUT", settings->out, true);
    make_absolute("LEDGER", settings->ledger, false);
    make_absolute("CGROUP", settings->cgroup, false);
    turn_pools_off();
    launch->dumps_alone_at_exit = choose_who_dumps(settings);
    read_settings(settings);
    launch->is_found = inspect_program(argv[0], &launch->program);
}

// The check's library takes the place of any other of ours.
static void stop_preloading_heaptally(void) {
    char *list = strdup(getenv("LD_PRELOAD") ?: ""), *kept = calloc(strlen(list) + 2, 1),
         *end = kept;
    for (char *rest = list, *name; (name = strsep(&rest, " :"));)
        if (*name && strncmp(basename(name), "libheaptally", strlen("libheaptally")) != 0)
            end = stpcpy(stpcpy(end, *kept ? ":" : ""), name);
    if (*list)
        setenv("LD_PRELOAD", kept, true);
    free(list);
    free(kept);
}

void launch_prepare_checked_or_die(char **argv, struct launch *launch) {
    // What is lost inside a pool stays within the pool's reach. Python's stays on: without it,
    // 3.12 and later lose thousands of their own objects in every run.
    static const char *const MORE_POOLS_OFF[][2] = {
        {"G_DEBUG", "gc-friendly"}, // GLib then clears what it removes from an array or a table
        {"GLIBCXX_FORCE_NEW", "1"},
        {"USE_ZEND_ALLOC", "0"},
        {"NSS_DISABLE_ARENA_FREE_LIST", "1"},
        {"DBUS_DISABLE_MEM_POOLS", "1"},
        {"SYSTEMD_MEMPOOL", "0"},
    };
    for (size_t i = 0; i < COUNT_OF(MORE_POOLS_OFF); i++)
        setenv(MORE_POOLS_OFF[i][0], MORE_POOLS_OFF[i][1], false);
    stop_preloading_heaptally();
    launch_prepare_or_die(argv, launch);
    free(launch->library);
    launch->library = find_library_or_die(CHECK_LIBRARY);
    launch->is_quiet = true;
}

char *launch_prepare_watched_or_die(char **argv, struct launch *launch) {
    free(find_library_or_die(JEMALLOC_LIBRARY)); // before there is a folder to leave behind
    char *folder = make_scratch_folder();
    if (!folder)
        die("cannot make a directory for the command's profiles: %s", strerror(errno));
    put_setting("OUT", folder);
    put_setting("LEDGER", folder);
    put_setting("AT_EXIT", "1");
    put_setting("EXIT_PID", NULL);
    put_setting("PEAK", NULL); // a plain dump has it too
    if (!get_setting("RATE"))
        put_setting("RATE", PEAK_RATE);
    if (!get_setting("SIGNAL"))
        put_setting("SIGNAL", "none");
    launch_prepare_or_die(argv, launch);
    launch->is_quiet = true;
    return folder;
}

// The pattern with this process's id filled in, and what only the library knows left as it is.
// The caller frees it.
static char *destination(const char *pattern) {
    char *path = NULL;
    size_t size;
    FILE *out = open_memstream(&path, &size);
    for (; *pattern; pattern++)
        if (*pattern != '%')
            fputc(*pattern, out);
        else if (*++pattern == 'p')
            fprintf(out, "%d", getpid());
        else
            fprintf(out, *pattern == '%' ? "%c" : "%%%c", *pattern);
    fclose(out);
    return allocated(path);
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// The program may yet make the directory, or change its user, so this is only a warning.
static void check_folder(const char *pattern, const char *path) {
    for (const char *field = strchr(pattern, '%'); field; field = strchr(field + 2, '%'))
        if (field[1] != '%' && strchr(field, '/'))
            return; // only the library knows its name
    const char *slash = strrchr(path, '/');
    if (!slash)
        return;
    int length = is_folder(path) ? INT_MAX : (int)(slash + 1 - path);
    char *folder = format_text("%.*s", length, path);
    if (slash[1] ? access(folder, W_OK) != 0 : !make_service_folder(folder))
        say("dumps cannot be written in %s: %s", folder, strerror(errno));
    free(folder);
}

// `--out dumps`, with no such directory, is a file, and whoever meant a directory loses dumps.
static bool is_one_file(const char *path) {
    return !strstr(path, "%n") && !strstr(path, "%t") && *basename(path) && !is_folder(path);
}

// The library reports a directory that it cannot use.
static void make_ledger_directory(const char *path) {
    char *folder = format_text("%s", path);
    make_service_folder(folder);
    free(folder);
}

static const char *exit_promise(const struct launch *launch) {
    if (!launch->settings.peak && !launch->settings.at_exit)
        return "";
    if (launch->program.is_go)
        return "; none when a Go program exits";
    return launch->settings.peak ? "; one of the peak at exit" : "; one at exit";
}

static void announce(const struct launch *launch) {
    char *path = destination(launch->settings.out);
    // Never the signal, which many programs have a use for.
    char *occasions =
        format_text("%s; ask for one with: heaptally dump %d", exit_promise(launch), getpid());
    check_folder(launch->settings.out, path);
    if (is_one_file(path))
        say("each dump replaces the file %s%s", path, occasions);
    else if (geteuid() == 0 && is_folder(path) && !is_open_to_other_users(path))
        say("dumps go to %s, where a worker that drops root cannot write%s", path, occasions);
    else
        say("dumps go to %s%s", path, occasions);
    free(occasions);
    free(path);
}

void launch_exec(const struct launch *launch) {
    if (launch->dumps_alone_at_exit) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", getpid());
        put_setting("EXIT_PID", pid);
    }
    if (launch->library && !launch->program.rejects_library)
        preload_or_die(launch->library);
    if (launch->is_found && launch->settings.ledger[0])
        make_ledger_directory(launch->settings.ledger);
    // A closed stderr is no reason to keep the command from running.
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    if (launch->program.obstacle && !launch->is_quiet)
        say("%s will not be profiled: it %s", launch->program.path, launch->program.obstacle);
    else if (launch->is_found && !launch->is_quiet)
        announce(launch);
    signal(SIGPIPE, on_broken_pipe);

    const char *name = launch->argv[0];
    execvp(name, launch->argv);
    int error = errno;
    if (error == ENOENT && launch->is_found)
        say("%s: its interpreter or loader does not exist", name);
    else
        say("%s: %s", name,
            error == ENOENT && !strchr(name, '/') ? "command not found" : strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}
