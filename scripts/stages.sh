# shellcheck shell=bash
# For the other scripts to source: runs named stages, each a function called stage_NAME.

# run_stages "NAME..." [CHOSEN...]: runs the chosen stages, or else all. A stage stops at its first
# failing command and the later stages still run. Fails if any stage did.
run_stages() {
  local known stage started status failed=()
  read -ra known <<<"$1"
  shift
  (($# > 0)) || set -- "${known[@]}"
  for stage in "$@"; do
    if ! declare -F "stage_$stage" >/dev/null; then
      echo "Usage: $0 [STAGE...], where a stage is one of: ${known[*]}" >&2
      return 2
    fi
  done
  for stage in "$@"; do
    echo "== $stage"
    started=$SECONDS
    # Within `if` or `||`, bash would ignore `set -e` for the whole stage.
    set +e
    (
      set -e
      "stage_$stage"
    )
    status=$?
    set -e
    if ((status == 0)); then
      echo "== $stage passed in $((SECONDS - started)) s"
    else
      echo "== $stage FAILED after $((SECONDS - started)) s"
      failed+=("$stage")
    fi
  done
  if ((${#failed[@]} > 0)); then
    echo "Failed: ${failed[*]}" >&2
    return 1
  fi
}
