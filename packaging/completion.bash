# shellcheck shell=bash
# Bash completion for shardlens. The words come from the program itself, so they cannot go stale.

_shardlens_names() {
  "$1" "$2" --format jsonl 2>/dev/null | sed -n 's/^{"name": *"\([^"]*\)".*/\1/p'
}

_shardlens_words() {
  local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]}
  if ((COMP_CWORD == 1)) && [[ $current != -* ]]; then
    "$program" --help | sed -n '/^subcommands:/I,/^$/s/^  \([a-z][a-z]*\) .*/\1/p'
  elif [[ $current == -* ]]; then
    ((COMP_CWORD > 1)) || command=
    "$program" ${command:+"$command"} --help 2>/dev/null | grep -E '^ +-' | grep -oE -- '--[a-z-]+'
  elif [[ $previous == --emit ]]; then
    echo torch jax paddle torchtitan megatron
  elif [[ $previous == --format && $command == graph ]]; then
    echo text json jsonl markdown
  elif [[ $previous == --format ]]; then
    echo text json jsonl
  elif [[ $previous == --rules ]]; then
    echo default paddle
  elif [[ $previous == --op || $command == ops ]]; then
    _shardlens_names "$program" ops
  elif [[ $command == schema ]]; then
    _shardlens_names "$program" schema
  fi
}

_shardlens() {
  mapfile -t COMPREPLY < <(compgen -W "$(_shardlens_words "$@")" -- "$2")
}

# Where there is no word to offer, bash offers files.
complete -o default -F _shardlens shardlens
