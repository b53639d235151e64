// A Go program ends by a raw system call, so the library can neither write a dump at its exit nor
// mark its ledger file as ended. One that loads libraries at all exports this name.
#pragma once

#define GO_RUNTIME_SYMBOL "_cgo_topofstack"
