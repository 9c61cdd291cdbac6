# shellcheck shell=bash
# Bash breaks words at `:` and `=`, which seats and tmux targets hold. This joins them again for the function above.
_loop_complete() {
    local rest=${COMP_LINE:0:COMP_POINT} joined=() last=-1 piece
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ $last -lt 0 || $rest == [[:space:]]* ]]; then
            last=$((last + 1))
            rest=${rest#"${rest%%[![:space:]]*}"}
        fi
        joined[last]+=${rest:0:${#piece}}
        rest=${rest:${#piece}}
    done
    # Bash replaces only what follows the last break.
    local stays=${joined[last]%"$2"}
    [[ $stays == *[:=] ]] || stays=
    local COMP_WORDS=("${joined[@]}") COMP_CWORD=$last
    _clap_complete_loop "$1" "$stays$2" "$3"
    COMPREPLY=("${COMPREPLY[@]#"$stays"}")
}
complete -o nospace -o bashdefault -F _loop_complete loop
