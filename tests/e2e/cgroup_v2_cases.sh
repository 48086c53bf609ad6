# shellcheck shell=sh disable=SC2016
# Runs as root in the virtual machine, and judges nothing: test_cgroup_v2.py reads /results.

cgroups=/sys/fs/cgroup

# With no namespace to enter, nsenter only changes the user.
as_user() {
  nsenter -S "$uid" -G "$uid" "$@"
}

# record CASE COMMAND...: keeps the user's command's output and exit code.
record() {
  result=/results/$setting/$1
  shift
  echo "$(cut -d ' ' -f 1 /proc/uptime) $result"
  as_user "$@" </dev/null >"$result.out" 2>"$result.err"
  echo $? >"$result.exit"
}

# observe CASE SCRIPT FLAG...
observe() {
  name=$1 script=$2
  shift 2
  record "$name" provost run --json --operation-id "$name" "$@" -- sh -c "$script"
}

wait_for() {
  for _ in $(seq 600); do
    "$@" && return
    sleep 0.1
  done
  echo "gave up waiting for $*"
  exit 1
}

daemon_is_running() {
  as_user provost daemon status --json | grep -q '"running": *true'
}

# enter SETTING UID: a new home and workspace for the cases that follow.
enter() {
  setting=$1 uid=$2
  export HOME="/home/$setting" PROVOST_HOME="/home/$setting/provost"
  mkdir -p "/results/$setting" "$HOME/workspace"
  cd "$HOME/workspace" || exit
  mkdir remade before
  for file in edited hidden remade/old before/moved; do
    echo "$file" >"$file"
  done
  chown -R "$uid:$uid" "$HOME"
}

# start_daemon CGROUP SCRIPT: the script starts it, in a new cgroup that is delegated to the user.
start_daemon() {
  group=$cgroups/$1
  mkdir "$group"
  chown "$uid:$uid" "$group" "$group/cgroup.procs" "$group/cgroup.subtree_control"
  (
    echo 0 >"$group/cgroup.procs"
    exec nsenter -S "$uid" -G "$uid" sh -c "$2"
  ) &
  daemon=$!
  wait_for daemon_is_running
}

patch_cases() {
  # Where it cannot rename a folder, mv copies it, and the files get new inodes.
  change='ls && echo more >>edited && rm -r remade && mkdir remade && echo new >remade/new &&
    echo added >before/added && inode=$(stat -c %i before/added) &&
    mv before after && test "$(stat -c %i after/added)" = "$inode"'
  check='grep -q more edited && test "$(echo remade/* after/*)" = \
    "remade/new after/added after/moved" && test ! -e before'
  observe patch "$change" --check "$check"
  observe patch_hiding "$change" --check "$check" --hide hidden
  record workspace grep -r '' .
}

limit_cases() {
  observe memory_over 'dd if=/dev/zero of=/dev/null bs=64M count=1' --memory 32M
  observe memory_within 'dd if=/dev/zero of=/dev/null bs=16M count=1' --memory 32M
  observe pids 'for n in $(seq 20); do sleep 600 & echo $n; done' --pids 8
  observe cpu 'while :; do :; done' --cpu 0.1 --timeout 3s
  observe disk_file 'echo kept >small; dd if=/dev/zero of=/tmp/big bs=1M count=8' --disk 4M
  observe disk_files 'for n in $(seq 8); do dd if=/dev/zero of=/tmp/$n bs=1M count=1; done
    sleep 600' --disk 4M --timeout 60s
  record disk_operation provost op show disk_file --json
  observe inside 'cd /sys/fs/cgroup && cat memory.max cpu.max pids.max && echo max >pids.max' \
    --memory 64M --cpu 0.5 --pids 30
  observe timeout 'setsid sleep 601 & sleep 601' --timeout 1s
  record after_timeout ps -o args
}

crash_cases() {
  record crash provost run --operation-id crash -- sh -c 'echo up; sleep 602' &
  client=$!
  wait_for grep -qs up "/results/$setting/crash.out"
  record cgroups_before_crash find "$cgroups/$setting" -type d -name 'provost[-_]*'
  kill -KILL "$daemon"
  wait "$daemon" "$client"
  start_daemon "$setting-again" 'exec provostd'
  record crash_operation provost op show crash --json
  record cgroups_after_restart find "$cgroups/$setting" -type d -name 'provost[-_]*'
  record after_restart ps -o args
}

# observe_in CASE SCRIPT FLAG...: in the living environment.
observe_in() {
  name=$1 script=$2
  shift 2
  record "$name" provost exec box --json "$@" -- sh -c "$script"
}

living_cases() {
  record living provost env create --name box --memory 96M --json
  observe_in leftover 'setsid sleep 603 >/dev/null 2>&1 &'
  observe_in own_memory 'dd if=/dev/zero of=/dev/null bs=48M count=1' --memory 32M
  observe_in no_own_memory 'dd if=/dev/zero of=/dev/null bs=48M count=1'
  observe_in shared_memory 'dd if=/dev/zero of=/dev/null bs=128M count=1'
  observe_in own_pids 'for n in $(seq 20); do sleep 1 & echo $n; done' --pids 8
  record pause provost env pause box
  record resume provost env resume box
  kill -KILL "$daemon"
  wait "$daemon"
  start_daemon "$setting-living" 'exec provostd'
  observe_in own_cpu 'setsid sleep 604 & while :; do :; done' --cpu 0.1 --timeout 3s
  observe_in survivors 'ps -o args'
  record destroy provost env destroy box
  record cgroups_after_destroy find "$cgroups/$setting-again" -type d -name 'provost[-_]*'
}

# /tmp/image.tar, as `docker save` would write it.
make_image() (
  mkdir -p /tmp/image/bin /tmp/image/testbed/before /tmp/image/old && cd /tmp/image || exit
  cp /usr/bin/busybox bin
  for name in sh id chown mv stat; do
    ln -s busybox "bin/$name"
  done
  echo moved >testbed/before/moved
  tar -c -f layer.tar bin testbed old
  printf '{"os": "linux", "architecture": "amd64", "rootfs": {"type": "layers", "diff_ids": ["%s"]}}' \
    "sha256:$(sha256sum layer.tar | cut -d ' ' -f 1)" >config.json
  echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
  tar -c -f ../image.tar manifest.json config.json layer.tar
)

image_cases() {
  observe image 'id -u && mv /old /new && chown 5 /new && stat -c %u /new && mv before after' \
    --image /tmp/image.tar --workspace image:/testbed --check 'test -e after/moved -a -d /old'
}

network_cases() {
  ip link set lo up
  httpd -p 127.0.0.1:8080 -h .
  observe refused 'wget -O - http://api.test:8080/'
  observe carried 'wget -q -O - http://api.test:8080/edited' --allow api.test:8080
}

# alone SETTING UID: the daemon has a cgroup to itself, as under systemd with Delegate=yes.
alone() {
  enter "$1" "$2"
  start_daemon "$setting" 'exec provostd'
  record doctor provost doctor --json
  patch_cases
  image_cases
  limit_cases
  crash_cases
  living_cases
  as_user provost daemon stop
}

beside_a_shell() {
  enter shared 1001
  as_user sh -c 'mkdir -m 700 "$PROVOST_HOME" &&
    echo "network: {hosts: {api.test: 127.0.0.1}}" >"$PROVOST_HOME/config.yaml"'
  start_daemon shared 'provostd; exit'
  observe plain 'echo hello'
  observe memory 'echo hello' --memory 32M
  network_cases
  as_user provost daemon stop
}

echo '+memory +pids +cpu' >"$cgroups/cgroup.subtree_control"
make_image
alone root 0
alone ordinary 1000
beside_a_shell
uname -r >/results/kernel
