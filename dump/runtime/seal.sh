#!/bin/sh
# Joins the library's copy of dump/ into one object whose calls of malloc, memcpy, open and the like
# go to dump/runtime. Those names are then made local, so the rest of the library gets the usual ones.
#
# usage: seal.sh OUTPUT NM OBJCOPY RUNTIME_ARCHIVE SELF_ARCHIVE DUMP_ARCHIVE COMPILER...
set -eu
output=$1 nm=$2 objcopy=$3 runtime=$4 self=$5 dump=$6
shift 6

"$@" -r -nostdlib -o "$output.joined" -Wl,--whole-archive "$runtime" "$self" \
    -Wl,--no-whole-archive "$dump" -l:libz.a -l:libprotobuf-c.a -lgcc
"$nm" --defined-only --extern-only "$runtime" |
    awk 'NF == 3 && $3 !~ /^(arch|await|private_heap|raw_thread|reserve|runtime|sandbox)_/ { print $3 }' >"$output.names"
"$objcopy" --localize-symbols="$output.names" "$output.joined" "$output"
# Only zlib and protobuf-c were not compiled as hidden, and must not be exported.
"$nm" --defined-only --extern-only --quiet "$("$@" -print-file-name=libz.a)" \
    "$("$@" -print-file-name=libprotobuf-c.a)" | awk 'NF == 3 { print $3 }' >"$output.private"
"$objcopy" --localize-symbols="$output.private" "$output"
