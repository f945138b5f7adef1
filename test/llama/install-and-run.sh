#!/usr/bin/env bash
# Runs the llama suite, first installing llama-server from conda-forge if it is missing.
# Where it cannot be installed, this says so and exits with 0. A failing test always fails it.
set -euo pipefail
cd "$(dirname "$0")/../.."

not_run() {
  echo "NOT RUN: the llama suite. llama-server is not installed, and $1."
  exit 0
}

if [[ -z "${LLAMA_SERVER:-}" ]] && ! command -v llama-server >/dev/null; then
  command -v micromamba >/dev/null || not_run "there is no micromamba to install it with"
  work="$(mktemp -d)"
  trap 'rm -rf "$work"' EXIT
  micromamba create -y -q -p "$work/llama" -c conda-forge 'llama.cpp=*=cpu*' || not_run "micromamba could not install it"
  export LLAMA_SERVER="$work/llama/bin/llama-server"
fi

npm run test:llama
