// The block that loan.c puts on a borrowed thread's stack, and that loan_stub.S works from.
#pragma once

// The functions, in the order of enum glibc_symbol.
#define LOAN_DLOPEN 0
#define LOAN_DLSYM 8
#define LOAN_DLERROR 16
#define LOAN_TRYLOCK 24
#define LOAN_UNLOCK 32
#define LOAN_ERRNO_LOCATION 40

#define LOAN_DLERROR_OFFSET 48 // from errno to the thread's pending dlerror
#define LOAN_LOCKS 56
#define LOAN_BLOCKED 64
#define LOAN_USUAL_MASK 72
#define LOAN_ATTACH_FUNCTION 80 // 0 if the library must be loaded first
#define LOAN_IS_READY 88
#define LOAN_ENDS_AT_SIGNAL 96 // the thread's call fails with EINTR if a handler runs
#define LOAN_FILE_COUNT 104
#define LOAN_NO_TIME 112
#define LOAN_FILES 128
#define LOAN_FILE_NAME 160
#define LOAN_FUNCTION_NAME 184
#define LOAN_REQUEST 208
#define LOAN_FIRST_PATH (LOAN_REQUEST + 152)
#define LOAN_REGISTERS 680 // as the stub pops them: rax first, and the flags and pc last
#define LOAN_PC (LOAN_REGISTERS + 16 * 8)

#define RED_ZONE_BYTES 128
#define LOADER_LOCK_BYTES 40 // a pthread_mutex_t
#define LOADER_LOCK_COUNT 3
#define SYSCALL_BYTES 2
