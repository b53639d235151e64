# shellcheck shell=bash
# `_heaptally_describe COMMAND`, which is generated, sets `operands` and each of `flags` to what
# may come there: switch, file, directory, command, or words and a list of them.

_heaptally_offer() {
    case $1 in
    file) _filedir ;;
    directory) _filedir -d ;;
    words*) mapfile -t COMPREPLY < <(compgen -W "${1#words}" -- "$cur") ;;
    esac
    __ltrim_colon_completions "$cur"
}

# Hands over to the completion of the command at words[$1]. COMP_WORDS is also split at = and :.
_heaptally_offer_command() {
    local before offset=0
    printf -v before %s "${words[@]:0:$1}"
    while [[ $before ]]; do
        before=${before:${#COMP_WORDS[offset++]}}
    done
    _command_offset "$offset"
}

_heaptally() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split operands at
    local -A flags=()
    _init_completion -s -n : || return
    if ((cword == 1)); then
        _heaptally_offer "words $(_heaptally_commands) help --help --version"
        return
    fi
    [[ ${words[1]} == help ]] && operands="words $(_heaptally_commands)"
    _heaptally_describe "${words[1]}"

    local takes_flags=1
    for ((at = 2; at < cword && takes_flags; at++)); do
        if [[ ${words[at]} == -- ]]; then
            takes_flags=0
        elif [[ ${words[at]} == -* ]]; then
            [[ ${flags[${words[at]}]-switch} == switch ]] || ((at++))
        elif [[ ${operands-} == command ]]; then
            _heaptally_offer_command "$at"
            return
        fi
    done

    if ((takes_flags)) && [[ $prev == -* && ${flags[$prev]-switch} != switch ]]; then
        _heaptally_offer "${flags[$prev]}"
    elif ((takes_flags)) && [[ $cur == -* ]]; then
        _heaptally_offer "words ${!flags[*]}"
    elif [[ ${operands-} == command ]]; then
        _heaptally_offer_command "$at"
    else
        _heaptally_offer "${operands-}"
    fi
}
complete -F _heaptally heaptally
