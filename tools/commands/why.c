// heaptally why: where all the memory is, worst first, and what to do.
#include "dump/base/clock.h"
#include "tools/attach/visit.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/inquiry/inquiry.h"
#include "tools/launch/library.h"
#include "tools/launch/relay.h"
#include "tools/proc/pid.h"
#include "tools/render/why_report.h"

#include <fcntl.h>
#include <unistd.h>

#define ATTACHED_WATCH_NS (30 * NS_PER_SECOND)

static struct inquiry inquiry = {.symbols.wants_lines = true};
static const char *output_path;
static bool json, watches, attaches;

// Standard output is the command's, and is closed once that has started.
static FILE *open_command_report(void) {
    if (!output_path)
        return stderr;
    if (strcmp(output_path, "-") != 0)
        return output_open_or_die(output_path, OUTPUT_TEXT);
    return fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w") ?: stderr;
}

static int run_command_and_answer(char **argv) {
    FILE *out = open_command_report(); // first, so that a wrong path does not cost a whole run
    struct why_answer answer;
    struct failure failure;
    int status;
    if (!ask_command_or_die(argv, &inquiry, &status, &answer, &failure)) {
        if (*failure.text)
            say("%s", failure.text);
        exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status) ?: EXIT_ERROR);
    }
    print_why(&answer, json, out);
    why_answer_end(&answer);
    if (output_path && strcmp(output_path, "-") != 0)
        output_close_or_die(out);
    fflush(NULL);
    relay_exit(status);
}

static bool attach_and_ask(pid_t pid, struct why_answer *answer, struct failure *failure) {
    struct attach_options options = {find_library_or_die(OWN_MALLOC_LIBRARY), WATCH_RATE};
    struct visit visit;
    if (!visit_start(&visit, pid, &options, failure))
        return false;
    inquiry.watch_ns = watches ? inquiry.watch_ns : ATTACHED_WATCH_NS;
    bool is_answered = ask_process(pid, &inquiry, answer, failure);
    visit_finish(&visit);
    return is_answered;
}

static int run_why(int count, char **operands) {
    pid_t pid;
    bool is_command = strcmp(operands[-1], "--") == 0;
    bool is_process = !is_command && names_process(operands[0], &pid);
    if (watches && (!is_process || !inquiry.watch_ns))
        die("--seconds needs a running process, and a time above 0");
    if (attaches && !is_process)
        die("--attach needs a running process");
    if (is_command)
        return run_command_and_answer(operands);
    if (count > 1)
        die("'%s' is one argument too many for why; put -- before a command to run", operands[1]);
    FILE *out = output_open_or_die(output_path, OUTPUT_TEXT);
    struct why_answer answer;
    struct failure failure;
    check_or_die(attaches     ? attach_and_ask(pid, &answer, &failure)
                 : is_process ? ask_process(pid, &inquiry, &answer, &failure)
                              : ask_stored(operands[0], &inquiry, &answer, &failure),
                 &failure);
    print_why(&answer, json, out);
    output_close_or_die(out);
    why_answer_end(&answer);
    return EXIT_OK;
}

static const struct flag FLAGS[] = {
    {"seconds", &FLAG_DURATION, &inquiry.watch_ns, "TIME",
     .help = "first watch the process for this long, at a finer rate", .given = &watches},
    {"attach", &FLAG_SWITCH, &attaches,
     .help =
         "attach to a process that is not profiled, watch it for 30 s or --seconds, and detach"},
    DEBUG_DIR_FLAG(&inquiry.symbols),
    JSON_FLAG(&json),
    OUTPUT_FLAG(&output_path),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally why 1234", "Why a running service, with its workers, takes so much memory."},
    {"heaptally why 1234 --attach", "The same for one that was started without heaptally."},
    {"heaptally why dumps/", "The same from its dumps."},
    {"heaptally why -- ./batch-job", "Run a command, and answer when it ends or on Ctrl-C."},
    {0},
};

const struct command WHY_COMMAND = {
    .name = "why",
    .summary = "say where the memory is, worst first, and what to do",
    .operands = "PID|DIR|FILE | -- COMMAND [ARGUMENT...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Accounts for all resident memory on one screen: what is lost, what grows and who holds "
        "it, what is fragmented, what is steady, and what the profile cannot see. Each finding "
        "has the program's own line, and what to do about it.\n\n"
        "PID is a running process, with its descendants. It is only read. FILE is a dump, a ledger "
        "file or a core dump, and DIR a directory of dumps. COMMAND is run, and the answer goes to "
        "standard error however it ends; for a job that frees its memory, that is the peak. The "
        "exit status is then the command's.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_why,
};
