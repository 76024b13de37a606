# Completion of tgexport for bash. The options and their choices come from the tool.
_tgexport() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices=
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    local table=$("${COMP_WORDS[0]}" --help=table)
    if [[ $word == -* ]]; then
        choices="--help --version $(cut -f 1 <<<"$table")"
    elif [[ $before == cache ]]; then
        choices="list import export clear"
    else
        choices=$(awk -F '\t' -v flag="$before" '$1 == flag && gsub(/\|/, " ", $2) { print $2 }' <<<"$table")
    fi
    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
        mapfile -t COMPREPLY < <(compgen -f -W "check explain report diff inspect run bench cache ops opcheck" -- "$word")
    else
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    fi
}
complete -o default -o filenames -F _tgexport tgexport
