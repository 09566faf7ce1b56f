# shellcheck shell=bash
# Completion for bash. `tftrun --complete` knows the commands, the options and each graph's parameters.

# Bash has cut the line at each = and : too. This joins it again, into `words`, and takes the quoting off.
_tftrun_split_line() {
    local line=${COMP_LINE:0:COMP_POINT} word='' quote='' at letter
    for ((at = 0; at < ${#line}; at++)); do
        letter=${line:at:1}
        if [[ $letter == "\\" && $quote != "'" ]]; then
            at=$((at + 1))
            word+=${line:at:1}
        elif [[ $letter == "$quote" ]]; then
            quote=
        elif [[ -z $quote && $letter == [\"\'] ]]; then
            quote=$letter
        elif [[ -z $quote && $letter == [[:space:]] ]]; then
            [[ -z $word ]] || words+=("${word/#\~\//$HOME/}")
            word=
        else
            word+=$letter
        fi
    done
    words+=("$word")
}

# _tftrun_add_files START [COMPGEN_OPTION...]
_tftrun_add_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f "${@:2}" -- "$1")
}

_tftrun() {
    local words=() candidate
    _tftrun_split_line
    local typed=${words[-1]} kept=
    # Bash replaces only what follows the equals sign.
    [[ $typed != *=* || $COMP_WORDBREAKS != *=* ]] || kept=${typed%%=*}=
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        case $candidate in
        :files) _tftrun_add_files "${typed#*=}" ;;
        :graphs) _tftrun_add_files "$typed" -o plusdirs -X '!*.[yj][ams][mlo]*' ;;
        *) COMPREPLY+=("${candidate#"$kept"}") ;;
        esac
    done < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -F _tftrun tftrun
