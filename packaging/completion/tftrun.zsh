#compdef tftrun
# Completion for zsh. `tftrun --complete` knows the commands, the options and each graph's parameters.

local line files candidate result=1
local -a typed whole open
typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
typed=("${(@)typed/#\~\//$HOME/}")

for line in "${(@f)$("$typed[1]" --complete "${(@)typed[2,-1]}" 2>/dev/null)}"; do
    candidate=${line%%$'\t'*}
    case $candidate in
    '') ;;
    :files | :graphs) files=$candidate ;;
    *=) open+=("${candidate//:/\\:}:${line#*$'\t'}") ;;
    *) whole+=("${candidate//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}") ;;
    esac
done

(( $#whole )) && _describe -t words word whole && result=0
(( $#open )) && _describe -t parameters parameter open -S '' && result=0
case $files in
:files)
    compset -P 1 '*='
    _files && result=0
    ;;
:graphs) _files -g '*.(yaml|yml|json)(-.)' && result=0 ;;
esac
return result
