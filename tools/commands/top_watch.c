#include "tools/commands/top_watch.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/source/other_processes.h"
#include "tools/source/service_load.h"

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

static void draw(struct profile *profile, const char *name, struct top_options options,
                 bool redraws) {
    demangle_functions(profile);
    if (redraws) {
        fit_to_screen(&options.limit);
        fputs(CLEAR_SCREEN, stdout);
    }
    top_report_or_die(profile, name, &options, stdout);
    if (!redraws && !options.json)
        putchar('\n');
}

void top_watch_or_die(pid_t pid, const struct load_options *loading, uint64_t interval_ns,
                      struct top_options options) {
    static char screen[64 * KIB]; // a frame that is written at once does not flicker
    struct failure failure;
    struct process *process = NULL;
    if (!loading->all && !(process = process_open(pid, &failure)))
        die("%s", failure.text);
    char *name = pid ? format_text("process %d", pid) : format_text("all processes");
    bool has_drawn = false;
    bool redraws = isatty(STDOUT_FILENO) && !options.json;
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
        symbolize(&profile, 1, &loading->symbols);
        draw(profile, name, options, redraws);
        profile_free(profile);
    } while (fflush(stdout) == 0 && !user_ends_within(interval_ns));
    free(name);
    process_close(process);
}
