#include "dump/self/own_profile.h"

#include "dump/base/quiet_write.h"
#include "dump/ledger/ledger_parts.h"
#include "dump/ledger/snapshot_facts.h"
#include "dump/ledger/snapshot_locations.h"
#include "dump/memory/mapped_pages.h"
#include "dump/memory/own_memory.h"
#include "dump/memory/pinned.h"
#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"
#include "dump/runtime/private_heap.h"
#include "dump/self/children.h"
#include "dump/self/own_ledger.h"
#include "sampler/ledger/ledger.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

static const char *_Atomic ending;

void own_profile_note_ending(const char *cause) {
    if (cause)
        atomic_compare_exchange_strong(&ending, &(const char *){NULL}, cause);
    else
        ending = NULL;
}

// It runs before the dump has taken much memory of its own. Returns facts, or NULL.
static struct profile *measure_memory(const struct own_request *request) {
    struct profile *findings = request->peak ? NULL : profile_new();
    if (findings)
        add_own_memory_facts(&OWN_LEDGER, ledger, request->ask_jemalloc, findings);
    return findings && !findings->out_of_memory ? findings : NULL;
}

static struct profile_request profile_request_for(const struct own_request *request) {
    // Not /proc/self, which has no root or exe once the first thread has ended.
    return (struct profile_request){
        .reason = request->reason, .peak = request->peak, .search.process = "/proc/thread-self"};
}

static void measure_pins(const struct own_request *request, struct pins *pins) {
    struct own_memory memory;
    *pins = (struct pins){0};
    if (request->peak || !own_memory_open(&memory))
        return;
    pins_measure(pins, &OWN_LEDGER, memory.source);
    own_memory_close(&memory);
}

// Returns 0 or an errno value. A NULL `part` is the whole.
static int read_snapshot(const struct ledger_part *part, struct pins *pins,
                         struct snapshot *snapshot) {
    struct ledger_source source = OWN_LEDGER;
    source.pins = pins;
    source.part = part;
    struct own_memory memory;
    bool has_python = SHARED(ledger->python.minor_version);
    if (has_python && own_memory_open(&memory))
        source.memory = memory.source;
    enum ledger_status status = snapshot_read(&source, snapshot);
    if (has_python)
        own_memory_close(&memory);
    if (status == LEDGER_OK && (!part || part->first == 0))
        mapped_pages_count(snapshot, 0);
    return status == LEDGER_OK ? 0 : status == LEDGER_NO_MEMORY ? ENOMEM : EIO;
}

// Those that the ledger does not have. It frees `findings`.
static void add_own_facts(struct profile *profile, const char *cause, struct profile *findings) {
    add_children_facts(profile);
    if (cause)
        profile_add_fact(profile, "#" FACT_ENDING, "%s", cause);
    if (findings)
        ARRAY_EACH (comment, findings->comments)
            profile_add_comment(profile, profile_string(findings, *comment));
    profile_free(findings);
}

int own_profile_take(struct own_profile *own, const struct own_request *request) {
    struct profile *findings = measure_memory(request);
    struct pins pins;
    measure_pins(request, &pins);
    int error = read_snapshot(NULL, &pins, &own->snapshot);
    pins_end(&pins);
    const char *cause = ending;
    const struct profile_request wanted = profile_request_for(request);
    own->profile = error ? NULL : snapshot_profile(&own->snapshot, &wanted);
    if (!own->profile) {
        errno = error ? error : ENOMEM;
        return -1;
    }
    add_own_facts(own->profile, cause, findings);
    return 0;
}

static int write_profile(const void *profile, pprof_sink *sink, void *context) {
    return pprof_write(profile, sink, context) == 0 ? 0 : errno;
}

static int write_for_caller(struct dump_content content, const char *path) {
    struct private_heap *outer = private_heap_enter(true);
    struct dump_file *file = malloc(sizeof *file); // the caller's stack may be small
    int result = file ? dump_file_write(content, path, file) : -1;
    free(file);
    private_heap_delete(private_heap_use(outer));
    return result;
}

int own_profile_write(const struct profile *profile, const char *path) {
    return write_for_caller((struct dump_content){write_profile, profile}, path);
}

// A dump is most wanted when memory is short, so a large ledger is read and written in parts.
struct stream {
    struct ledger_part parts[LEDGER_MOST_PARTS];
    size_t part_count;
    struct pins pins;
    struct snapshot first; // it stays, since it has the mappings, which some facts are about
    struct snapshot later;
    const char *cause; // of the program's end, by the time that the last part was read
};

// Has the facts of the first part describe the moment of a later one, and count its samples.
static void catch_up(struct snapshot *first, const struct snapshot *later) {
    struct ledger_mapping_totals mappings = first->header.mappings;
    first->has_peak_moved |= first->header.peak_number != later->header.peak_number;
    first->header = later->header;
    first->header.mappings = mappings;
    first->uptime_ns = later->uptime_ns;
    first->rate = later->rate;
    first->samples_in_other_parts += snapshot_live_samples(later);
}

static int put_parts(struct stream *stream, bool peak, struct profile *profile,
                     struct pprof_writer *writer) {
    snapshot_set_samples(&stream->first, peak, profile);
    int error = pprof_put_samples(writer);
    for (size_t i = 1; !error && i < stream->part_count; i++) {
        snapshot_end(&stream->later);
        if ((error = read_snapshot(&stream->parts[i], &stream->pins, &stream->later)))
            break;
        stream->cause = ending;
        catch_up(&stream->first, &stream->later);
        snapshot_set_samples(&stream->later, peak, profile);
        error = pprof_put_samples(writer);
    }
    return error;
}

// What it allocates goes with its heap.
static int stream_in_own_heap(const struct own_request *request, struct stream *stream,
                              pprof_sink *sink, void *context) {
    struct profile *findings = measure_memory(request);
    // A new peak between two parts would mix two peaks in one profile.
    stream->part_count = request->peak ? 1 : ledger_divide(&OWN_LEDGER, stream->parts);
    bool is_divided = stream->part_count > 1;
    measure_pins(request, &stream->pins);
    int error = read_snapshot(is_divided ? &stream->parts[0] : NULL, &stream->pins, &stream->first);
    stream->cause = ending;
    struct profile *profile = error ? NULL : snapshot_profile_begin(&stream->first, request->peak);
    struct pprof_writer *writer = profile ? pprof_begin(profile, sink, context) : NULL;
    if (!writer)
        return error ? error : ENOMEM;
    if (!(error = put_parts(stream, request->peak, profile, writer))) {
        const struct profile_request wanted = profile_request_for(request);
        snapshot_add_facts(&stream->first, &wanted, profile);
        // Frames are only ever added, so the last part has them all.
        const struct snapshot *last = is_divided ? &stream->later : &stream->first;
        snapshot_add_locations(last, &wanted.search, profile);
        add_own_facts(profile, stream->cause, findings);
        profile->samples.count = profile->values.count = 0;
        snapshot_add_unexplained(last, profile);
        error = pprof_put_samples(writer);
    }
    return pprof_end(writer, error);
}

static int stream_profile(const struct own_request *request, bool is_inherited, pprof_sink *sink,
                          void *context) {
    struct private_heap *outer = private_heap_enter(is_inherited);
    struct stream *stream = calloc(1, sizeof *stream);
    int error = stream ? stream_in_own_heap(request, stream, sink, context) : ENOMEM;
    free(stream);
    private_heap_delete(private_heap_use(outer));
    return error;
}

// A signal handler may fork on the caller's thread, and return to the dump in the child too.
static int stream_for_caller(const void *request, pprof_sink *sink, void *context) {
    return stream_profile(request, true, sink, context);
}

static int stream_for_dump_thread(const void *request, pprof_sink *sink, void *context) {
    return stream_profile(request, false, sink, context);
}

int own_profile_dump(const struct own_request *request, const char *path) {
    return write_for_caller((struct dump_content){stream_for_caller, request}, path);
}

static int last_error;

void own_profile_warn_of_failure(const char *path, int error) {
    bool is_forbidden = error == EPERM || error == EACCES || error == ENOSYS;
    if (error != last_error && is_forbidden)
        warn_user("cannot write %s: %s; `heaptally dump %u` works from outside", path,
                  error_text(error), ledger->pid);
    else if (error != last_error)
        warn_user("cannot write %s: %s", path, error_text(error));
    last_error = error;
}

bool own_profile_dump_or_warn(const struct own_request *request, struct dump_file *file) {
    file->path[0] = '\0';
    struct private_heap *outer = private_heap_enter(false);
    const struct dump_content content = {stream_for_dump_thread, request};
    int error = dump_file_write(content, NULL, file) == 0 ? 0 : errno;
    private_heap_delete(private_heap_use(outer));
    if (error)
        own_profile_warn_of_failure(file->path[0] ? file->path : "a dump", error);
    last_error = error;
    return !error;
}
