// A function for each slot, which passes the slot's number to call_slot as a fifth argument.
#include "dump/base/attachment.h"
#include "dump/runtime/protections.inc"

    .text
    .balign SLOT_THUNK_BYTES
    .globl slot_thunks
    .hidden slot_thunks
    .type slot_thunks, %function
slot_thunks:
    .cfi_startproc
    .set number, 0
    .rept MOST_SLOTS
    .balign SLOT_THUNK_BYTES
    BRANCH_TARGET
#if defined(__x86_64__)
    mov $number, %r8d
    jmp call_slot
#elif defined(__aarch64__)
    mov x4, #number
    b call_slot
#endif
    .set number, number + 1
    .endr
    .cfi_endproc
    .size slot_thunks, . - slot_thunks

    .section .note.GNU-stack, "", %progbits
