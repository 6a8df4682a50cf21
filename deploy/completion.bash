# shellcheck shell=bash
# Completion for gctrace. The commands and options come from the program's own help.

_gctrace() {
    local program=$1 current=$2 previous=$3 words='' i

    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return
        fi
    done
    if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then
        words=$("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    elif [[ $previous == -p || $previous == --pid ]]; then
        words=$(grep -slxF '.NET Finalizer' /proc/[0-9]*/task/*/comm | cut -d/ -f3)
    elif [[ $previous == --container ]]; then
        words=$("$program" ps --json 2>/dev/null | sed -n 's/.*"container":"\([^"]\{1,12\}\)[^"]*","container_name":\(null\|"\([^"]*\)"\).*/\3 \1/p')
    elif [[ $previous == --heap ]]; then
        words='small large pinned'
    elif [[ $previous == --sampling ]]; then
        words='tick random high low'
    elif [[ $previous == enable || $previous == disable || $previous == --providers ]] && [[ $current != -* ]]; then
        words='runtime rundown stress private'
    elif [[ $current == -* ]]; then
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-., \|    \)\(--[a-z-]\+\).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _gctrace gctrace
