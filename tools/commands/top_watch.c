#include "tools/commands/top_watch.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/source/processes.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"
#define LINES_BESIDE_ROWS 9 // the heading, the titles, the count of rows left out, and the cursor
#define WIDE_COLUMNS 132    // on a narrower screen a row's callers often take a second line

static struct termios usual_keys;
static int keyboard = -1;

static void restore_keys(void) {
    tcsetattr(keyboard, TCSANOW, &usual_keys);
}

// Makes keys arrive at once and unseen. A background job must leave the terminal alone.
static void take_keys(void) {
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &usual_keys) != 0)
        return;
    struct termios direct = usual_keys;
    direct.c_lflag &= ~(ICANON | ECHO);
    direct.c_cc[VMIN] = 1;
    keyboard = STDIN_FILENO;
    atexit(restore_keys);
    tcsetattr(keyboard, TCSANOW, &direct);
}

// Any other key refreshes at once.
static bool user_ends_within(uint64_t ns) {
    char key;
    enum wakening wakening = interrupt_wait(ns, keyboard);
    return wakening == WOKEN_BY_INTERRUPT ||
           (wakening == WOKEN_BY_INPUT && (read(keyboard, &key, 1) != 1 || key == 'q'));
}

static void fit_to_screen(struct row_limit *limit) {
    struct winsize size;
    if (limit->is_given || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0)
        return;
    int rows = (size.ws_row - LINES_BESIDE_ROWS) / (size.ws_col < WIDE_COLUMNS ? 2 : 1);
    *limit = (struct row_limit){.rows = rows > 1 ? rows : 1, .is_given = true};
}

static void draw(struct profile *profile, const char *name, const struct top_question *question,
                 struct report_form form, bool redraws) {
    struct top_answer answer;
    struct failure failure;
    demangle_functions(profile);
    check_or_die(find_top(&answer, profile, name, question, &failure), &failure);
    if (redraws) {
        fit_to_screen(&form.limit);
        fputs(CLEAR_SCREEN, stdout);
    }
    print_top(&answer, form, stdout);
    top_answer_end(&answer);
    if (!redraws && !form.json)
        putchar('\n');
}

void top_watch_or_die(pid_t pid, const struct load_options *loading, uint64_t interval_ns,
                      const struct top_question *question, struct report_form form) {
    static char screen[64 * KIB]; // a frame that is written at once does not flicker
    struct failure failure;
    struct process *process = NULL;
    if (!loading->all && !(process = process_open(pid, &failure)))
        die("%s", failure.text);
    char *name = pid ? format_text("process %d", pid) : format_text("all processes");
    struct symbolizer *symbolizer = symbolizer_new(&loading->symbols);
    bool has_drawn = false;
    bool redraws = isatty(STDOUT_FILENO) && !form.json;
    setvbuf(stdout, screen, _IOFBF, sizeof screen);
    interrupt_catch_or_die();
    if (redraws)
        take_keys();
    do {
        struct profile *profile = process ? process_profile(process, loading->peak, &failure)
                                          : load_processes(pid, loading->peak, &failure);
        bool has_ended =
            !profile && (failure.cause == CAUSE_GONE || failure.cause == CAUSE_UNPROFILED);
        if (!profile && !(has_ended && (process || has_drawn)))
            die("%s", failure.text);
        if (!profile) {
            say("%s", failure.text);
            break;
        }
        warn_of_descendants(profile, pid);
        has_drawn = true;
        symbolizer_apply(symbolizer, profile);
        draw(profile, name, question, form, redraws);
        profile_free(profile);
    } while (fflush(stdout) == 0 && !user_ends_within(interval_ns));
    symbolizer_free(symbolizer);
    free(name);
    process_close(process);
}
