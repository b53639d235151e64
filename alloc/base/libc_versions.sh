#!/bin/sh
# Reads the symbol versions of the C library that is linked. It writes a header with the assembler's
# lines that export hook_NAME under each version of NAME, and adds the versions to a version script.
#
# usage: libc_versions.sh HEADER SCRIPT_IN SCRIPT_OUT NM COMPILER...
set -eu
header=$1 script_in=$2 script_out=$3 nm=$4
shift 4

functions=$("$nm" --dynamic --defined-only --with-symbol-versions "$("$@" -print-file-name=libc.so.6)" |
    awk '$2 ~ /^[TWi]$/ && split($3, part, /@+/) == 2 && part[2] ~ /^GLIBC_[0-9]/ { print part[1], part[2] }')
echo "$functions" | awk '
    { lines[$1] = lines[$1] ".symver hook_" $1 ", " $1 "@" $2 "\\n" }
    END { for (name in lines) print "#define LIBC_VERSIONS_OF_" name " \"" lines[name] "\"" }' |
    sort >"$header"
{
    cat "$script_in"
    echo "$functions" | awk '{ print $2 " {};" }' | sort -uV
} >"$script_out"
