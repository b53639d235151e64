#include "dump/base/settings.h"

#include "dump/base/count_of.h"
#include "dump/base/units.h"

#include <signal.h>
#include <string.h>

static bool set_within(bool (*parse)(const char *, uint64_t *), const char *text, uint64_t lowest,
                       uint64_t highest, uint64_t *setting) {
    uint64_t value;
    if (!parse(text, &value) || value < lowest || value > highest)
        return false;
    *setting = value;
    return true;
}

static bool set_or_turn_off(bool (*parse)(const char *, uint64_t *), const char *text,
                            uint64_t lowest, uint64_t highest, uint64_t *setting) {
    if (text_is(text, "off") || text_is(text, "none") || set_within(parse, text, 0, 0, setting)) {
        *setting = 0;
        return true;
    }
    return set_within(parse, text, lowest, highest, setting);
}

// Copies text without the white space around it, and returns its length.
static size_t copy_trimmed(char *to, const char *text, size_t length) {
    for (; length && strchr(" \t\r\n", *text); length--)
        text++;
    while (length && strchr(" \t\r\n", text[length - 1]))
        length--;
    memcpy(to, text, length);
    to[length] = '\0';
    return length;
}

static bool set_path(const char *text, char *setting) {
    if (strlen(text) >= SETTING_PATH_MAX)
        return false;
    copy_trimmed(setting, text, strlen(text));
    return true;
}

static bool set_rate(const char *text, struct settings *settings) {
    return set_or_turn_off(parse_size, text, 1, RATE_MAX, &settings->rate);
}

static bool set_out(const char *text, struct settings *settings) {
    for (const char *field = strchr(text, '%'); field; field = strchr(field + 2, '%'))
        if (!field[1] || !strchr("epnth%", field[1]))
            return false;
    return !text_is(text, "-") && set_path(text, settings->out); // stdout is the program's
}

static bool set_signal(const char *text, struct settings *settings) {
    // A handler that returns from a fault would spin on it, and glibc keeps those below RTMIN.
    static const int UNUSABLE[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,
                                   SIGFPE,  SIGTRAP, SIGABRT, SIGSYS};
    int number;
    if (!parse_signal(text, &number) || (number > SIGSYS && number < SIGRTMIN))
        return false;
    for (size_t i = 0; i < COUNT_OF(UNUSABLE); i++)
        if (number == UNUSABLE[i])
            return false;
    settings->signal = number;
    return true;
}

static bool set_thread(const char *text, struct settings *settings) {
    if (!text_is(text, "auto") && !text_is(text, "always"))
        return false;
    settings->thread_stands = text_is(text, "always");
    return true;
}

static bool set_at_exit(const char *text, struct settings *settings) {
    return parse_switch(text, &settings->at_exit);
}

static bool set_exit_pid(const char *text, struct settings *settings) {
    return set_within(parse_count, text, 0, INT32_MAX, &settings->exit_pid);
}

static bool set_peak(const char *text, struct settings *settings) {
    return parse_switch(text, &settings->peak);
}

static bool set_interval(const char *text, struct settings *settings) {
    return set_or_turn_off(parse_duration, text, 10 * NS_PER_MS, INT64_MAX / 2,
                           &settings->interval_ns);
}

static bool set_keep(const char *text, struct settings *settings) {
    return set_within(parse_count, text, 0, UINT32_MAX, &settings->keep);
}

static bool set_depth(const char *text, struct settings *settings) {
    return set_within(parse_count, text, 1, DEPTH_MAX, &settings->depth);
}

static bool set_memory(const char *text, struct settings *settings) {
    return set_within(parse_size, text, MIB, 16 * GIB, &settings->memory_bytes);
}

static bool set_seed(const char *text, struct settings *settings) {
    bool is_random = text_is(text, "random");
    if (!is_random && !parse_count(text, &settings->seed))
        return false;
    settings->has_seed = !is_random;
    return true;
}

static bool set_labels(const char *text, struct settings *settings) {
    char labels[SETTING_LABELS_MAX] = {0};
    if (strlen(text) + 2 > sizeof labels)
        return false;
    size_t used = 0;
    for (text += strspn(text, ", \t\r\n"); *text; text += strspn(text, ", \t\r\n")) {
        size_t pair_length = strcspn(text, ","), key_length = strcspn(text, "=,");
        if (key_length == 0 || key_length == pair_length)
            return false;
        used += copy_trimmed(labels + used, text, key_length) + 1;
        size_t value_length =
            copy_trimmed(labels + used, text + key_length + 1, pair_length - key_length - 1);
        if (value_length == 0)
            return false;
        used += value_length + 1;
        text += pair_length;
    }
    memcpy(settings->labels, labels, sizeof labels);
    return true;
}

static bool set_thread_names(const char *text, struct settings *settings) {
    return parse_switch(text, &settings->thread_names);
}

static bool set_python(const char *text, struct settings *settings) {
    return parse_switch(text, &settings->python);
}

static bool set_mappings(const char *text, struct settings *settings) {
    return parse_switch(text, &settings->mappings);
}

static bool set_lifetimes(const char *text, struct settings *settings) {
    return parse_switch(text, &settings->lifetimes);
}

static bool set_ledger(const char *text, struct settings *settings) {
    return set_path(text, settings->ledger);
}

static bool set_growth(const char *text, struct settings *settings) {
    return set_or_turn_off(parse_size, text, 64 * KIB, INT64_MAX / 2, &settings->growth_bytes);
}

static bool set_near_limit(const char *text, struct settings *settings) {
    return set_or_turn_off(parse_share, text, 1, 1000, &settings->near_limit_per_mille);
}

static bool set_cgroup(const char *text, struct settings *settings) {
    return set_path(text, settings->cgroup);
}

const struct setting SETTINGS[] = {
    {"RATE", "SIZE", "512K", "mean bytes between samples; 1 records every allocation, 0 none",
     "a size from 0 to 4G, such as 512K", set_rate},
    {"OUT", "PATH", DEFAULT_OUT,
     "where dumps go: a directory, or a pattern of %e program, %p pid, %n number, %t time, %h host",
     "a directory, or a file name whose only fields are %e, %p, %n, %t, %h and %%", set_out},
    {"SIGNAL", "NAME", "USR2", "the signal that asks for a dump, or none",
     "a signal that a program can use, such as USR1 or RTMIN+12, or none", set_signal},
    {"THREAD", "WHEN", "auto", "auto, or always to keep a dump thread running, outside any sandbox",
     "auto or always", set_thread},
    {"AT_EXIT", NULL, "0", "dump when the program ends", "1 or 0", set_at_exit},
    {"EXIT_PID", "PID", NULL, "only the process with this id dumps at exit", "a process id",
     set_exit_pid},
    {"PEAK", NULL, "0", "dump the heap's high-water mark at exit", "1 or 0", set_peak},
    {"INTERVAL", "TIME", NULL, "dump on a timer", "a time of 10ms or more, such as 30s, or off",
     set_interval},
    {"KEEP", "COUNT", "100", "timer dumps kept for each process; 0 keeps all", "a whole number",
     set_keep},
    {"DEPTH", "COUNT", "128", "frames kept of each stack", "a whole number from 1 to 1024",
     set_depth},
    {"MEMORY", "SIZE", "256M", "the most memory that the profiler's records may take",
     "a size from 1M to 16G", set_memory},
    {"SEED", "NUMBER", "random", "a seed that makes sampling repeatable",
     "a whole number, or random", set_seed},
    {"LABELS", "PAIRS", NULL, "labels on every sample",
     "pairs such as service=api,version=1.2, in at most 1022 bytes", set_labels},
    {"THREAD_NAMES", NULL, "0", "label each sample with thread=NAME", "1 or 0", set_thread_names},
    {"PYTHON", "SWITCH", "1", "show Python's frames, small objects and holders", "1 or 0",
     set_python},
    {"MAPPINGS", "SWITCH", "1", "record the program's own calls of mmap", "1 or 0", set_mappings},
    {"LIFETIMES", "SWITCH", "1", "record how long sampled objects live", "1 or 0", set_lifetimes},
    {"LEDGER", "DIR", NULL, "keep the ledger in a file in this directory, to outlive a kill",
     "a directory", set_ledger},
    {"GROWTH", "SIZE", NULL, "dump each time the heap passes its high mark by this much",
     "a size of 64K or more, such as 100M, or off", set_growth},
    {"NEAR_LIMIT", "SHARE", NULL, "dump at this share of the cgroup's memory limit",
     "a share such as 90%, or off", set_near_limit},
    {"CGROUP", "DIR", NULL, "the cgroup that NEAR_LIMIT watches, if not the process's own",
     "a directory", set_cgroup},
};
const size_t SETTING_COUNT = COUNT_OF(SETTINGS);

void settings_set_defaults(struct settings *settings) {
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (SETTINGS[i].default_text)
            SETTINGS[i].parse(SETTINGS[i].default_text, settings);
}
