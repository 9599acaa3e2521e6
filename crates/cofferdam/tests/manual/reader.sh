#!/usr/bin/env bash
# Sourced before an example. It does what a reader does between the lines.
set -eu
trap 'jobs -p | xargs -r kill 2>/dev/null; wait' EXIT

# A server gets a terminal of its own. Any other command has a bug report typed into it.
cofferdam() {
  if [[ $1 != serve ]]; then
    command cofferdam "$@" <~/bug.md
    return
  fi
  command cofferdam "$@" >~/served 2>&1 &
  until grep -qs "agent's token is in" ~/served && curl -fso /dev/null localhost:7717/healthz; do
    kill -0 $!
    sleep 0.1
  done
  TOKEN=$(token agent)
  export TOKEN
}

token() {
  cat "$(sed -n "s/.*$1's token is in //p" ~/served)"
}

# Prints the id of a new change that waits for a person.
held() {
  command cofferdam run --apply --report ~/held.json -- sh -c "echo '* @$RANDOM' > CODEOWNERS" 2>/dev/null || (($? == 122))
  python3 -c 'import json, sys; print(json.load(sys.stdin)["id"])' <~/held.json
}
