# Completion of tgexport for bash. The options come from --help.
_tgexport() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices=
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    case $before in
    --backend) choices="cc tcc" ;;
    --precision) choices="fp32 bf16x3 bf16" ;;
    --stacks) choices="short full" ;;
    --target) choices="x86_64-linux-gnu aarch64-linux-gnu" ;;
    cache) choices="list import export clear" ;;
    esac
    if [[ $word == -* ]]; then
        choices="--help --version $("${COMP_WORDS[0]}" --help | grep -oE -- '--[a-z-]+' | sort -u)"
    fi
    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
        mapfile -t COMPREPLY < <(compgen -f -W "check explain inspect run bench cache ops opcheck" -- "$word")
    else
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    fi
}
complete -o default -o filenames -F _tgexport tgexport
