# shellcheck shell=bash
# For an example's `run` to source from its own folder. Puts the programs on PATH, and makes a
# throwaway folder and PROVOST_HOME. At the end it stops what it started and removes them.

# shellcheck source=scripts/packages.sh
source ../../scripts/packages.sh

if [[ -z ${PROVOST_BIN:-} ]]; then
  ../../scripts/build
  PROVOST_BIN=$(realpath ../../build/bin)
fi
export PATH="$PROVOST_BIN:$PATH"
# shellcheck disable=SC2034 # For the examples.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/provost
install_packages python3

scratch=$(mktemp -d)
export PROVOST_HOME=$scratch/home
mkdir -m 700 "$PROVOST_HOME"
unset PROVOST_TOKEN PROVOST_URL
servers=()

clean_up() {
  env -u PROVOST_TOKEN provost daemon stop >/dev/null 2>&1 || true
  if ((${#servers[@]} > 0)); then
    kill "${servers[@]}" 2>/dev/null || true
    wait "${servers[@]}" || true
  fi
  rm -rf "$scratch"
}
trap clean_up EXIT

step() {
  printf '\n### %s\n' "$1"
}

fail() {
  echo "example: $1" >&2
  exit 1
}

# serve NAME COMMAND...: starts a server, with its output in $scratch/NAME.log.
serve() {
  "${@:2}" </dev/null >"$scratch/$1.log" 2>&1 &
  servers+=($!)
}

# wait_until NAME COMMAND...: for up to a minute.
wait_until() {
  local deadline=$((SECONDS + 60))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "$1 did not start: $(tail "$scratch/$1.log")"
    sleep 0.1
  done
}

free_ports() {
  python3 -c '
import socket, sys
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(each.getsockname()[1] for each in held))' "$1"
}

# fill FILE NAME...: the file, with each of these variables in place of its @NAME@.
fill() {
  local text name
  text=$(<"$1")
  for name in "${@:2}"; do
    text=${text//"@$name@"/"${!name}"}
  done
  printf '%s\n' "$text"
}

# field NAME: that member of the JSON object on standard input.
field() {
  python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"
}

# expect EXIT-CODE COMMAND: prints the command as one would type it, and runs it.
expect() {
  local status=0
  echo "\$ $2"
  eval "$2" </dev/null 2>&1 || status=$?
  ((status == 0)) || echo "(exit code $status)"
  ((status == $1)) || fail "the exit code should have been $1"
}
