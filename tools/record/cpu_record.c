#include "tools/record/cpu_record.h"

struct identity {
    uint32_t process, thread;
    uint64_t time_ns, event_id;
};

struct mapped {
    uint32_t process, thread;
    uint64_t start, size, file_offset;
    uint32_t device[2];
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct renamed {
    uint32_t process, thread;
    char name[];
};

struct started_or_ended {
    uint32_t process, parent_process, thread, parent_thread;
};

static size_t identity_offset(const struct perf_event_header *header) {
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header
                                              : header->size - sizeof(struct identity);
}

size_t cpu_record_time_offset(const struct perf_event_header *header) {
    return identity_offset(header) + offsetof(struct identity, time_ns);
}

static void parse_registers_and_stack(const uint64_t *word, struct cpu_record *record) {
    uint64_t abi = *word++;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    for (int i = 0; i < __builtin_popcountll(PERF_REGISTER_MASK); i++)
        register_set(&record->registers, PERF_REGISTER_NUMBER(i), *word++);
    record->wanted_stack_bytes = *word++;
    record->stack.start = record->registers.values[REGISTER_SP];
    record->stack.bytes = (const uint8_t *)word;
    if (record->wanted_stack_bytes && abi == PERF_SAMPLE_REGS_ABI_64)
        record->stack.size = word[record->wanted_stack_bytes / sizeof *word];
}

static void parse_mapped(const struct mapped *mapped, struct cpu_record *record) {
    record->kind = CPU_MAPPED;
    record->mapping = (struct code_mapping){.start = mapped->start,
                                            .limit = mapped->start + mapped->size,
                                            .file_offset = mapped->file_offset};
    record->inode = mapped->inode;
    record->text = mapped->path;
}

bool cpu_record_parse(const struct perf_event_header *header, struct cpu_record *record) {
    const struct identity *identity =
        (const void *)((const char *)header + identity_offset(header));
    const void *body = header + 1;
    const struct renamed *renamed = body;
    const struct started_or_ended *task = body;
    *record = (struct cpu_record){.id = {(pid_t)identity->process, (pid_t)identity->thread},
                                  .time_ns = identity->time_ns,
                                  .event_id = identity->event_id};
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        record->kind = CPU_SAMPLE;
        record->is_in_kernel =
            (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
        parse_registers_and_stack((const uint64_t *)(identity + 1), record);
        return true;
    case PERF_RECORD_MMAP2:
        parse_mapped(body, record);
        return true;
    case PERF_RECORD_COMM:
        record->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? CPU_EXECUTED : CPU_RENAMED;
        record->id = (struct thread_id){(pid_t)renamed->process, (pid_t)renamed->thread};
        record->text = renamed->name;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->kind = header->type == PERF_RECORD_FORK ? CPU_STARTED : CPU_ENDED;
        record->id = (struct thread_id){(pid_t)task->process, (pid_t)task->thread};
        record->parent =
            (struct thread_id){(pid_t)task->parent_process, (pid_t)task->parent_thread};
        return true;
    case PERF_RECORD_LOST:
        record->kind = CPU_LOST;
        record->lost_count = ((const uint64_t *)body)[1];
        return true;
    default:
        return false;
    }
}
