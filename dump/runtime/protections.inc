// For every file of assembly. The linker marks a library as fit for shadow stacks and checked
// branches only if each of its objects says so, and the loader turns those off for a whole process
// if one library is not marked. BRANCH_TARGET begins a function that can be called through a pointer.
#if defined(__x86_64__)

#include <cet.h>
#define BRANCH_TARGET _CET_ENDBR

#elif defined(__ARM_FEATURE_BTI_DEFAULT)

#define BRANCH_TARGET hint #34 // bti c
#ifdef __ARM_FEATURE_GCS_DEFAULT
#define FEATURES 5 // BTI, and the guarded control stack
#else
#define FEATURES 1
#endif
    .pushsection .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 // the sizes of the name and of the contents; NT_GNU_PROPERTY_TYPE_0
    .asciz "GNU"
    .long 0xc0000000, 4, FEATURES, 0 // GNU_PROPERTY_AARCH64_FEATURE_1_AND
    .popsection

#else
#define BRANCH_TARGET
#endif
