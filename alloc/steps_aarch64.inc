// The steps that entries.S is made of, for aarch64. steps_x86_64.inc says what each does.

#define FIRST x0
#define SECOND x1
#define PRODUCT x12
#define PROGRAM_REALLOC realloc
#define PROGRAM_FREE free

.macro go_to target
    b \target
.endm

// A conditional branch cannot reach across jemalloc, so each skips over a plain one.
.macro if_passed_over size, target
    adrp x9, :gottprel:sampler_countdown
    ldr x9, [x9, #:gottprel_lo12:sampler_countdown]
    mrs x10, tpidr_el0
    ldr x11, [x10, x9]
    subs x11, x11, \size
    b.ls 8f
    str x11, [x10, x9]
    b \target
8:
.endm

.macro load_variable variable
    adrp x9, \variable
    ldr x9, [x9, #:lo12:\variable]
.endm

// The reads of the mask and the cell depend on the filter's address, which keeps them in order.
.macro test_filter
    load_variable address_filter
    mov x10, #(FILTER_MULTIPLIER & 0xffff)
    movk x10, #(FILTER_MULTIPLIER >> 16), lsl #16
    mul x10, x0, x10
    ldur x11, [x9, #FILTER_MASK_OFFSET]
    and x10, x11, x10, lsr #FILTER_SHIFT
    ldrb w10, [x9, x10]
    cmp w10, #0
.endm

.macro if_equal target
    b.ne 8f
    b \target
8:
.endm

.macro if_unequal target
    b.eq 8f
    b \target
8:
.endm

.macro multiply_arguments
    mul PRODUCT, x0, x1
.endm

.macro call_function function
    bl \function
.endm

.macro go_through pointer
    load_variable \pointer
    mov x16, x9 // a function's entry accepts a branch only through this
    br x16
.endm

.macro call_through pointer
    load_variable \pointer
    blr x9
.endm

.macro unless_passed_over size, target, rest:vararg
    if_passed_over \size, 1f
    b \target
1:  \rest
.endm

.macro call_and_check size, how, function, failed
    stp \size, x30, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    .cfi_offset x30, -8
    \how \function
    ldp x1, x30, [sp], #16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x30
    cbz x0, 2f
    ret
2:  mov x0, x1
    b \failed
.endm

.macro multiply_into_second
    umulh x9, x1, x2
    mul x1, x1, x2
    cmp x9, #0
    csinv x1, x1, xzr, eq
.endm

.macro if_first_is_below variable, target
    load_variable \variable
    cmp x0, x9
    b.hs 8f
    b \target
8:
.endm
