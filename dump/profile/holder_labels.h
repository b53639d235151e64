// The text labels in which a scan of the heap leaves its findings, on each live sample.
#pragma once

#define LABEL_HELD "held" // one of these three:
#define HELD_LOST "lost"
#define HELD_DOUBTFUL "doubtful"
#define HELD_HELD "held"

// A root's name. Where there is none, the reason in square brackets, such as these:
#define LABEL_HOLDER "holder"
#define HOLDER_LOST "[lost]"
#define HOLDER_LOST_IN_CYCLES "[lost, in cycles]"
#define HOLDER_NEVER_RELEASED "[lost, never released]" // a Python object with too many references
#define HOLDER_UNCOLLECTED "[uncollected cycle]"       // of Python objects; it is doubtful
#define HOLDER_SUPPRESSED "[suppressed]"
#define HOLDER_ANONYMOUS "anonymous mapping" // a root that has no name

#define LABEL_HOLDER_CHAIN "holder_chain" // classes on the way from the root: "Service -> Cache"
#define LABEL_HOLDER_ALSO "holder_also"   // another root that reaches it; absent if there is none

// Only what a Python variable holds has this, which describes the container: "dict of 1,500".
// Whether anything else holds it too is not known.
#define LABEL_HOLDER_SIZE "holder_size"
#define LABEL_TYPE "type" // of a Python object, or of the one that owns the memory

#define LABEL_LOSS "loss" // on what is lost, one of these two:
#define LOSS_IS_DIRECT "direct"
#define LOSS_IS_INDIRECT "indirect" // other lost memory points to it
// What the direct loss that it hangs from is, as in "Cursor objects", and how many pointers away.
#define LABEL_LOSS_TOP "loss_top"
#define LABEL_LOSS_DEPTH "loss_depth" // 0 for a direct loss, and for the links of its list or tree

#define FACT_SCAN_PASSES "scan_passes"   // present if the heap was scanned
#define FACT_SCAN_OBJECTS "scan_objects" // all that were in use, sampled or not
