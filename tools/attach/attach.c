#include "tools/attach/attach.h"

#include "dump/base/ledger_format.h"
#include "tools/attach/filters.h"
#include "tools/attach/loan.h"
#include "tools/attach/patch.h"

#include <cpuid.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long status_number(const struct attachee *attachee, const char *name) {
    return strtol(thread_status_field(attachee->folder.thread, name), NULL, 10);
}

static bool shows_ledger(const struct attachee *attachee) {
    uint64_t shown = 0;
    return attachee->attachment.ledger_address &&
           attachee_read(attachee, attachee->attachment.ledger_pointer_address, &shown,
                         sizeof shown) &&
           shown;
}

// A forked child shows its parent's ledger, and records nothing.
static bool is_profiled(const struct attachee *attachee) {
    struct proc_status status;
    uint32_t owner = 0;
    return attachee->is_preloaded ||
           (shows_ledger(attachee) && proc_read_status(&attachee->folder, &status) &&
            attachee_read(attachee,
                          attachee->attachment.ledger_address + offsetof(struct ledger_header, pid),
                          &owner, sizeof owner) &&
            (pid_t)owner == status.own_pid);
}

static bool check_state(const struct attachee *attachee, struct failure *failure) {
    pid_t thread = attachee->folder.thread;
    unsigned features, unused;
    if (status_number(attachee, "TracerPid"))
        return fail(failure, "process %ld is debugging it", status_number(attachee, "TracerPid"));
    if (*thread_status_field(thread, "State") == 'T')
        return fail(failure, "it is stopped; let it go on with `kill -CONT %d`", attachee->pid);
    if (strstr(thread_status_field(thread, "x86_Thread_features"), "shstk"))
        return fail(failure, "it has a shadow stack");
    if (syscall(SYS_kcmp, thread, status_number(attachee, "PPid"), KCMP_VM, 0, 0) == 0)
        return fail_because(failure, CAUSE_GONE, "it shares its parent's memory, as after vfork");
    return (__get_cpuid(1, &unused, &unused, &features, &unused) && features & bit_OSXSAVE) ||
           fail(failure, "this processor has no xsave");
}

static bool ask_for_code_areas(const struct survey *survey, struct attach_request *request,
                               struct failure *failure) {
    enum { NEARBY_BITS = 28 }; // well within the reach of one area
    size_t count = 0;
    ARRAY_EACH (entry, survey->entries) {
        size_t i = 0;
        while (i < count && request->near[i] >> NEARBY_BITS != entry->code.address >> NEARBY_BITS)
            i++;
        if (i == MOST_CODE_AREAS)
            return fail(failure, "it has too many allocators");
        if (i == count)
            request->near[count++] = entry->code.address;
    }
    return true;
}

static void name_allocators(const struct survey *survey, struct attach_outcome *outcome) {
    ARRAY_EACH (entry, survey->entries) {
        const char *name = basename(entry->file->path);
        size_t used = strlen(outcome->allocators);
        if (!strstr(outcome->allocators, name))
            snprintf(outcome->allocators + used, sizeof outcome->allocators - used, "%s%s",
                     used ? ", " : "", name);
    }
}

bool attach_steps(pid_t pid, const struct attach_options *options, struct attach_outcome *outcome,
                  struct failure *failure) {
    static struct attachee attachee;
    static struct survey survey;
    static struct attach_files payload;
    if (!attachee_open(&attachee, pid, failure))
        return false;
    if (is_profiled(&attachee))
        return true;
    struct attach_request request = {
        .version = ATTACHMENT_VERSION,
        .rate = options->rate,
        .anonymous_bytes =
            KIB * (status_number(&attachee, "RssAnon") + status_number(&attachee, "VmSwap")),
    };
    if (!check_state(&attachee, failure) || !survey_process(&survey, &attachee, failure) ||
        !entries_are_intact(&attachee, &survey, failure) ||
        !ask_for_code_areas(&survey, &request, failure) ||
        !attach_files_read(&payload, options->library, failure) ||
        !filters_allow_attach(&attachee, failure) ||
        !start_sampler_in(&attachee, &survey, &payload, &request, failure) ||
        !patch_entries(&attachee, &survey, &outcome->pause_ns, failure))
        return false;
    name_allocators(&survey, outcome);
    const struct attachment *attachment = &attachee.attachment;
    outcome->has_changed = attachee_write(&attachee, attachment->ledger_pointer_address,
                                          &attachment->ledger_address, sizeof(uint64_t));
    return outcome->has_changed || fail_because(failure, CAUSE_GONE, "it has exited");
}

bool detach_steps(pid_t pid, struct attach_outcome *outcome, struct failure *failure) {
    static struct attachee attachee;
    if (!attachee_open(&attachee, pid, failure))
        return false;
    if (attachee.is_preloaded)
        return fail_because(
            failure, CAUSE_UNPROFILED,
            "it was started with heaptally; `heaptally rate %d 0` stops the sampling", pid);
    outcome->has_changed = has_patched_entries(&attachee);
    return !outcome->has_changed || restore_entries(&attachee, &outcome->pause_ns, failure);
}
