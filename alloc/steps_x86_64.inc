// The steps that entries.S is made of, for x86-64.

#define FIRST %rdi
#define SECOND %rsi
#define PRODUCT %rcx
#define PROGRAM_REALLOC realloc@PLT
#define PROGRAM_FREE free@PLT

.macro go_to target
    jmp \target
.endm

.macro go_through pointer
    jmp *\pointer(%rip)
.endm

// Goes to `target` if an allocation of this size is passed over.
.macro if_passed_over size, target
    mov sampler_countdown@gottpoff(%rip), %rax
    sub \size, %fs:(%rax)
    ja \target
    add \size, %fs:(%rax)
.endm

// Sets "equal" if the first argument was surely not sampled.
.macro test_filter
    imul $FILTER_MULTIPLIER, %rdi, %rax
    mov address_filter(%rip), %rcx
    shr $FILTER_SHIFT, %rax
    and FILTER_MASK_OFFSET(%rcx), %eax
    cmpb $0, (%rcx, %rax)
.endm

.macro if_equal target
    je \target
.endm

.macro if_unequal target
    jne \target
.endm

.macro multiply_arguments
    mov %rdi, PRODUCT
    imul %rsi, PRODUCT
.endm

.macro call_function function
    call \function
.endm

.macro call_through pointer
    call *\pointer(%rip)
.endm

// The same test the other way about: an allocation that is passed over goes on with `rest`, a macro
// with its arguments, which does not come back.
.macro unless_passed_over size, target, rest:vararg
    mov sampler_countdown@gottpoff(%rip), %rax
    sub \size, %fs:(%rax)
    jbe 1f
    \rest
1:  add \size, %fs:(%rax)
    jmp \target
.endm

// For a call whose result needs a look; `how` is call_function or call_through. It returns that
// result, or goes to `failed` with the size as the first argument.
.macro call_and_check size, how, function, failed
    push \size
    .cfi_adjust_cfa_offset 8
    \how \function
    pop %rdi
    .cfi_adjust_cfa_offset -8
    test %rax, %rax
    jz \failed
    ret
.endm

// The second argument times the third, or the largest size if that overflows.
.macro multiply_into_second
    mov %rdx, %rax
    mul %rsi
    sbb %rsi, %rsi
    or %rax, %rsi
.endm

.macro if_first_is_below variable, target
    cmp \variable(%rip), %rdi
    jb \target
.endm
