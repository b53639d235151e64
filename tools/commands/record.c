// heaptally record: where a process's time goes.
#include "tools/agent/schedule.h"
#include "tools/base/interrupt.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/cli/output.h"
#include "tools/cli/shared_flags.h"
#include "tools/launch/library.h"
#include "tools/launch/relay.h"
#include "tools/proc/pid.h"
#include "tools/record/recorder.h"
#include "tools/render/report_parts.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PROGRESS_NS (200 * NS_PER_MS)

static struct {
    int kind;
    uint64_t duration_ns, frequency;
    const char *output_path;
    bool has_duration, all, keeps_own_malloc;
} options = {.duration_ns = UINT64_MAX, .frequency = DEFAULT_FREQUENCY};

static struct {
    struct record_request request;
    struct recording *recording; // NULL until it has started
    FILE *out;                   // NULL until there is a name for it
    int stop;
    bool has_failed;
} job;

static void check_options(bool has_command) {
    if (options.has_duration && options.duration_ns == 0)
        die("--seconds: expected more than 0");
    if (options.frequency == 0 || options.frequency > HIGHEST_FREQUENCY)
        die("--frequency: expected 1 to %d samples a second", HIGHEST_FREQUENCY);
    if (!options.output_path && access(".", W_OK) != 0)
        die("cannot write in the current directory (%s); use -o FILE", strerror(errno));
    if (!has_command && options.keeps_own_malloc)
        die("--no-preload goes with a command, and not with a running process");
    if (has_command && options.kind == RECORD_THREADS && !options.has_duration)
        die("--kind threads is of one moment: with a command, say which by --seconds");
}

static void start_or_die(pid_t pid) {
    struct failure failure;
    job.request.pid = pid;
    if (!(job.recording = recording_start(&job.request, &failure)))
        die("%s", failure.text);
}

static void take_samples(uint64_t duration_ns) {
    uint64_t start_ns = steady_ns();
    for (uint64_t passed_ns = 0; passed_ns < duration_ns; passed_ns = steady_ns() - start_ns) {
        if (!job.request.waits_for_exec) // the terminal is the command's
            progress_show("recording: %.0f s%s%s, %s samples", (double)passed_ns / NS_PER_SECOND,
                          options.has_duration ? " of " : "",
                          options.has_duration ? human_duration((double)duration_ns).text : "",
                          human_count((double)recording_sample_count(job.recording)).text);
        if (recording_run(job.recording, earlier_of(duration_ns - passed_ns, PROGRESS_NS),
                          job.stop) != RECORDING_TIME_IS_UP)
            break;
    }
    progress_clear();
}

static void write_profile(void) {
    uint64_t samples = recording_sample_count(job.recording);
    struct profile *profile = recording_profile(job.recording);
    recording_free(job.recording);
    char *made_name = job.out ? NULL : output_unused_name(RECORD_KIND_NAMES[options.kind], profile);
    if (made_name)
        job.out = output_open_or_die(made_name, OUTPUT_BINARY);
    output_profile_or_die(job.out, profile);
    bool is_file = job.out != stdout;
    if (is_file)
        output_close_or_die(job.out);
    print_time_facts(stderr, profile);
    say_warnings(profile);
    const char *name = made_name ? made_name : options.output_path;
    if (is_file && options.kind == RECORD_THREADS)
        say("wrote %s; `heaptally top --traces` shows the stacks", name);
    else if (is_file)
        say("wrote %s: %s samples in %s", name, human_count((double)samples).text,
            human_duration((double)profile->duration_ns).text);
    free(made_name);
    profile_free(profile);
}

// Returns false if it was told to stop meanwhile.
static bool wait_for_moment(void) {
    struct timespec wait = ns_timespec(options.has_duration ? options.duration_ns : 0);
    return ppoll(&(struct pollfd){.fd = job.stop, .events = POLLIN}, 1, &wait, NULL) == 0;
}

static void record_threads(void) {
    struct failure failure;
    job.has_failed = !(job.recording = recording_start(&job.request, &failure));
    if (job.has_failed) {
        say("%s", failure.text);
        return;
    }
    recording_run(job.recording, UINT64_MAX, -1);
    write_profile();
}

static int record_process(pid_t pid) {
    job.stop = interrupt_catch_or_die();
    if (options.kind == RECORD_THREADS) {
        job.request.pid = pid;
        wait_for_moment();
        record_threads();
        return job.has_failed ? EXIT_ERROR : EXIT_OK;
    }
    start_or_die(pid);
    say("recording process %d %s %s; Ctrl-C ends that early and keeps the result", pid,
        options.has_duration ? "for" : "until",
        options.has_duration ? human_duration((double)options.duration_ns).text : "it ends");
    take_samples(options.duration_ns);
    write_profile();
    return EXIT_OK;
}

static void *record_child(__attribute__((unused)) void *nothing) {
    if (options.kind != RECORD_THREADS) {
        take_samples(options.duration_ns);
        write_profile();
    } else if (wait_for_moment()) {
        record_threads();
    } else {
        say("the command ended before --seconds had passed, so there are no threads to show");
        job.has_failed = true;
    }
    return NULL;
}

static void record_command(char **argv) {
    struct launch launch = {.argv = argv, .is_quiet = true};
    if (!(launch.is_found = inspect_program(argv[0], &launch.program)))
        launch_exec(&launch); // says why, and exits as a shell does
    if (!options.keeps_own_malloc)
        launch.library = find_library_or_die(JEMALLOC_LIBRARY);
    if (options.output_path &&
        (job.out = output_open_or_die(options.output_path, OUTPUT_BINARY)) == stdout)
        die("standard output is the command's; use -o FILE");
    if ((job.stop = eventfd(0, EFD_CLOEXEC)) < 0)
        die("eventfd: %s", strerror(errno));
    job.request.waits_for_exec = options.kind != RECORD_THREADS;
    launch.before_exec = job.request.waits_for_exec ? start_or_die : NULL;
    pid_t command = job.request.pid = relay_start_or_die(&launch);
    pthread_t recorder;
    int error = pthread_create(&recorder, NULL, record_child, NULL);
    if (error)
        say("cannot start a thread: %s", strerror(error));
    int status = relay_until_exit(command);
    eventfd_write(job.stop, 1);
    if (!error)
        pthread_join(recorder, NULL);
    if (error || job.has_failed)
        exit(EXIT_ERROR);
    relay_exit(status);
}

static int run_record(int count, char **operands) {
    pid_t pid = 0;
    bool is_process = count == 1 && parse_pid(operands[0], &pid);
    check_options(!is_process);
    job.request = (struct record_request){.kind = options.kind,
                                          .frequency = options.frequency,
                                          .takes_descendants = options.all,
                                          .labels_pids = options.all,
                                          .labels_programs = options.all};
    if (!is_process)
        record_command(operands);
    if (options.output_path)
        job.out = output_open_or_die(options.output_path, OUTPUT_BINARY);
    return record_process(pid);
}

static const struct flag FLAGS[] = {
    {"kind", &FLAG_CHOICE, &options.kind, "KIND", "cpu (the default), wall, threads or contention",
     .letter = 'k', .choices = RECORD_KIND_NAMES},
    {"seconds", &FLAG_DURATION, &options.duration_ns, "TIME",
     .help = "record for this long; for threads, wait this long first",
     .given = &options.has_duration},
    {"all", &FLAG_SWITCH, &options.all, .help = "take in the process's descendants too"},
    {"frequency", &FLAG_COUNT, &options.frequency, "COUNT",
     .help = "samples a second, of each thread (default: 99)"},
    {"no-preload", &FLAG_SWITCH, &options.keeps_own_malloc,
     .help = "run the command without libheaptally.so, so with its own malloc"},
    OUTPUT_FLAG(&options.output_path),
    {0},
};

static const struct example EXAMPLES[] = {
    {"heaptally record --kind cpu --seconds 30 1234 -o cpu.pb.gz", "What a server computes."},
    {"heaptally record --kind wall -- ./build-index data/", "Where a command runs, and waits."},
    {"heaptally record --kind threads 1234", "Each thread's stack now, and who waits for whom."},
    {"heaptally record --kind contention --all --seconds 10 1234",
     "The locks that a server and its workers wait for."},
    {0},
};

const struct command RECORD_COMMAND = {
    .name = "record",
    .summary = "record where the time goes: CPU, wall clock, threads or contention",
    .operands = "PID | -- COMMAND [ARGUMENT...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .description =
        "Samples a process from outside, until it ends, --seconds have passed or you press Ctrl-C. "
        "The process gets no signal and is not stopped. It need not run under heaptally, but only "
        "then do samples carry its labels. Without -o the profile goes to "
        "KIND.PROGRAM.PID.N.pb.gz, for top, diff, tags, report and the rest to read.\n\n"
        "cpu is time on a processor, and needs perf events. wall is each thread's time, running "
        "or waiting. threads is each thread's stack at one moment. contention is time spent "
        "waiting for mutexes and read-write locks.\n\n"
        "A command is started under heaptally, with no dump at exit. It gets the signals that are "
        "sent here, runs on after --seconds, and gives its exit status to this one.",
    .flags = FLAGS,
    .examples = EXAMPLES,
    .run = run_record,
};
