// Which system calls a sandbox may make. Namespaces do the isolating, so everyday calls are
// allowed; what is left out mostly widens the kernel's attack surface. A call in neither list
// fails with ENOSYS, which makes C libraries fall back to an older one. That covers clone3, whose
// flags a filter cannot read, and io_uring, which would go round the filter.
#pragma once

#include <string_view>

namespace provost {

// Names that this architecture lacks are passed over.
inline constexpr std::string_view allowed_syscalls =
    // Files
    "access chdir chown close close_range copy_file_range dup dup2 dup3 faccessat faccessat2 "
    "fadvise64 fallocate fchdir fchown fchownat fcntl fdatasync fgetxattr flistxattr flock "
    "fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 "
    "getxattr ioctl lchown lgetxattr link linkat listxattr llistxattr lremovexattr lseek "
    "lsetxattr lstat mkdir mkdirat newfstatat pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev "
    "pwritev2 read readahead readlink readlinkat readv removexattr rmdir sendfile setxattr splice "
    "stat statfs statx symlink symlinkat sync sync_file_range syncfs tee truncate umask unlink "
    "unlinkat utime utimensat utimes vmsplice write writev "
    "chmod creat fchmod fchmodat mknod mknodat open openat openat2 rename renameat renameat2 "
    // Waiting
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_waitv inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel "
    "io_destroy io_getevents io_pgetevents io_setup io_submit poll ppoll pselect6 select "
    // Memory
    "brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap "
    "mprotect mremap msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "set_mempolicy "
    // Processes. Tracing reaches only the sandbox's own, and never the guest.
    "arch_prctl capget capset execve execveat exit exit_group fork get_robust_list getcpu getegid "
    "geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid "
    "getresuid getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self personality pidfd_open prctl process_vm_readv "
    "process_vm_writev ptrace restart_syscall rseq sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield seccomp "
    "set_robust_list set_tid_address setfsgid setfsuid setgid setgroups setpgid setpriority "
    "setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo uname vfork wait4 "
    "waitid "
    // Signals and time
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep pause "
    "pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo setitimer sigaltstack signalfd signalfd4 "
    "tgkill time timer_create timer_delete timer_getoverrun timer_gettime timer_settime "
    "timerfd_create timerfd_gettime timerfd_settime times tkill "
    // Sockets and IPC, each in the sandbox's own namespace
    "accept accept4 bind connect getpeername getsockname getsockopt listen mq_getsetattr "
    "mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd "
    "recvfrom recvmmsg recvmsg semctl semget semop semtimedop sendmmsg sendmsg sendto setsockopt "
    "shmat shmctl shmdt shmget shutdown";

// These fail with EPERM, as they would for any unprivileged user of a hardened host.
inline constexpr std::string_view refused_syscalls =
    "acct add_key adjtimex bpf clock_adjtime clock_settime delete_module fanotify_init "
    "finit_module fsconfig fsmount fsopen fspick init_module ioperm iopl kcmp kexec_file_load "
    "kexec_load keyctl open_by_handle_at perf_event_open pidfd_getfd quotactl reboot request_key "
    "setdomainname sethostname setns settimeofday swapoff swapon syslog userfaultfd vhangup";

// Allowed until the sandbox is set up, and refused with EPERM from then on.
inline constexpr std::string_view set_up_syscalls =
    "mount mount_setattr move_mount open_tree pivot_root umount2";

// Where a sandbox has one id, these do nothing for root, and succeed.
inline constexpr std::string_view ownership_syscalls =
    "chown fchown fchownat lchown setfsgid setfsuid setgid setgroups setregid setresgid setresuid "
    "setreuid setuid";

}  // namespace provost
