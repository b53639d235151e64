// What the labels and facts of a recording of time mean. docs/time.md describes the four kinds.
//
// A recording also has those facts of dump/profile/heap_profile.h that say whose it is. Its
// FACT_FINEST_RATE and FACT_COARSEST_RATE are the nanoseconds between samples, which the period of
// a profile of contention cannot say, since that is Go's.
#pragma once

#define LABEL_THREAD "thread" // the thread's name
#define LABEL_STATE "state"   // one of the STATE_ values
#define LABEL_MODE "mode"     // of a CPU sample: user or kernel
#define LABEL_LOCK "lock"     // what is waited for: mutex, rwlock or join
#define LABEL_OWNER "owner"   // the name of the thread that holds the lock, or is being joined

#define STATE_RUNNING "running"
#define STATE_RUNNABLE "runnable" // queued for a processor
#define STATE_WAITING "waiting"
#define STATE_UNINTERRUPTIBLE "uninterruptible" // most often for a disk
#define STATE_STOPPED "stopped"

// Each is the only frame of time for which there is no stack.
#define FRAME_RUNNING "[running]"   // on a processor, where no sample saw it
#define FRAME_RUNNABLE "[runnable]" // woken, and queued for a processor
#define FRAME_KERNEL "[kernel]"     // in the kernel, during an exec or an exit

#define REASON_RECORD "record"
#define FACT_CPU_USED "cpu_used"               // nanoseconds, by the kernel's own count
#define FACT_CPU_UNEXPLAINED "cpu_unexplained" // the part of that which no sample stands for
#define FACT_WAIT "wait" // a sentence that says which thread waits for which; may repeat
