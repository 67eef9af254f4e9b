#!/usr/bin/env bash
# Bash completion offers what the program accepts.
set -euo pipefail
program=$1
source packaging/completion.bash

# offers EXPECTED WORD...: completing the last word offers exactly these.
offers() {
  COMP_WORDS=("$program" "${@:2}")
  COMP_CWORD=$(($# - 1))
  _shardlens "$program" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  if [[ ${COMPREPLY[*]} != "$1" ]]; then
    echo "shardlens ${*:2}<TAB> offers '${COMPREPLY[*]}', not '$1'"
    return 1
  fi
}

offers infer inf
offers --version --vers
offers --junit check --ju
offers 'json jsonl' infer --format j
offers markdown graph --format m
offers 'torch torchtitan' plan --emit t
offers paddle check --rules p
offers 'conv3d_grad' infer --op conv3d_g
offers 'transfer_layout transfer_layout_grad' ops transfer_l
offers request schema req
offers '' infer samples/
