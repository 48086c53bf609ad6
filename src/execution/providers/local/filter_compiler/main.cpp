// Runs at build time: compiles the seccomp filters into a header, so that a sandbox's start does
// not pay for it.

#include <fcntl.h>
#include <linux/filter.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <iostream>
#include <memory>

#include <seccomp.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/filter_compiler/syscalls.h"

namespace provost {
namespace {

constexpr std::uint32_t allow = SCMP_ACT_ALLOW;
constexpr std::uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
constexpr std::uint32_t unknown = SCMP_ACT_ERRNO(ENOSYS);

scmp_arg_cmp equal(unsigned argument, std::uint64_t value) {
  return {argument, SCMP_CMP_EQ, value, 0};
}

scmp_arg_cmp masked(unsigned argument, std::uint64_t mask, std::uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

class Filter {
 public:
  explicit Filter(std::uint32_t otherwise) : context_(seccomp_init(otherwise), &seccomp_release) {
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
    constexpr std::uint32_t binary_tree = 2;
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, binary_tree));
  }

  void add(std::uint32_t action, std::string_view names,
           std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const std::string& name : split(names, ' ')) {
      const int number = seccomp_syscall_resolve_name(name.c_str());
      if (number == __NR_SCMP_ERROR) {
        throw Error("libseccomp does not know the system call " + name);
      }
      if (number >= 0) {
        check(seccomp_rule_add_array(context_.get(), action, number,
                                     static_cast<unsigned>(conditions.size()), conditions.begin()));
      }
    }
  }

  void refuse_bits(std::string_view names, unsigned argument, std::uint64_t bits) {
    for (std::uint64_t bit = 1; bit <= bits; bit <<= 1) {
      if ((bits & bit) != 0) {
        add(refuse, names, {masked(argument, bit, bit)});
      }
    }
  }

  std::string as_array(std::string_view name) const {
    const Descriptor file(check_call(memfd_create("filter", MFD_CLOEXEC), "make a memfd"));
    check(seccomp_export_bpf(context_.get(), file.get()));
    const std::string bytes = read_at(file.get(), 0, BPF_MAXINSNS * sizeof(sock_filter));
    std::string text = "inline constexpr sock_filter " + std::string(name) + "_filter[] = {\n";
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(sock_filter)) {
      sock_filter step{};
      std::memcpy(&step, &bytes[at], sizeof step);
      text += "    {" + std::to_string(step.code) + ", " + std::to_string(step.jt) + ", " +
              std::to_string(step.jf) + ", " + std::to_string(step.k) + "U},\n";
    }
    return text + "};\n";
  }

 private:
  static void check(int result) {
    if (result < 0) {
      throw SystemError(-result, "compile a seccomp filter");
    }
  }

  std::unique_ptr<void, decltype(&seccomp_release)> context_;
};

// A new user namespace would hand back every capability.
void forbid_new_namespaces(Filter& filter) {
  constexpr std::uint64_t namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                       CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  filter.add(allow, "clone", {masked(0, namespaces, 0)});
  filter.refuse_bits("clone", 0, namespaces);
  // seal() refuses the rest.
  constexpr std::uint64_t all_but_user = namespaces & ~std::uint64_t{CLONE_NEWUSER};
  filter.add(allow, "unshare", {masked(0, all_but_user, 0)});
  filter.refuse_bits("unshare", 0, all_but_user);
}

// Some other families, such as AF_VSOCK, are not confined by a network namespace.
void limit_socket_families(Filter& filter) {
  for (const int family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}) {
    filter.add(allow, "socket socketpair", {equal(0, family)});
  }
  filter.add(SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket socketpair", {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
}

// The guest, pid 1, has the commands' uid, so the kernel would let them lower its limits.
void protect_guest_limits(Filter& filter) {
  filter.add(allow, "prlimit64", {equal(0, 0)});
  constexpr std::uint64_t largest_pid = 1 << 22;
  for (std::uint64_t bit = 2; bit <= largest_pid; bit <<= 1) {
    filter.add(allow, "prlimit64", {masked(0, bit, bit)});
  }
}

Filter allowlist() {
  Filter filter(unknown);
  filter.add(allow, allowed_syscalls);
  filter.add(allow, set_up_syscalls);
  filter.add(allow, "chroot");
  filter.add(refuse, refused_syscalls);
  forbid_new_namespaces(filter);
  limit_socket_families(filter);
  protect_guest_limits(filter);
  return filter;
}

// For a guest that has still to move each command into an image.
Filter image_seal() {
  Filter filter(allow);
  filter.add(refuse, set_up_syscalls);
  return filter;
}

Filter seal() {
  Filter filter = image_seal();
  filter.add(refuse, "chroot");
  filter.refuse_bits("unshare", 0, CLONE_NEWUSER);
  return filter;
}

Filter faked_ownership() {
  Filter filter(allow);
  filter.add(SCMP_ACT_ERRNO(0), ownership_syscalls);
  return filter;
}

Filter reporting(Filter filter) {
  filter.add(SCMP_ACT_NOTIFY, "rename renameat renameat2");
  return filter;
}

Filter set_id() {
  constexpr std::uint64_t bits = S_ISUID | S_ISGID;
  Filter filter(allow);
  filter.refuse_bits("chmod fchmod creat mknod", 1, bits);
  filter.refuse_bits("fchmodat mknodat open", 2, bits);
  filter.refuse_bits("openat", 3, bits);
  // Its mode lies behind a pointer, where a filter cannot look.
  filter.add(unknown, "openat2");
  return filter;
}

// No call here takes a path, makes a socket, a process or code, or reaches another process.
Filter descriptors_only() {
  Filter filter(refuse);
  filter.add(allow,
             "read write pread64 pwrite64 lseek fstat ftruncate fsync fdatasync close poll ppoll "
             "recvmsg brk munmap mremap madvise futex getpid gettid geteuid getrandom "
             "clock_gettime gettimeofday time nanosleep clock_nanosleep restart_syscall exit "
             "exit_group");
  // AddressSanitizer asks for the signal stack whenever something is thrown.
  filter.add(allow, "sigaltstack", {equal(0, 0)});
  filter.add(allow, "mmap mprotect", {masked(2, PROT_EXEC, 0)});
  for (const int command : {F_GETFD, F_SETFD, F_GETLK, F_SETLK, F_SETLKW}) {
    filter.add(allow, "fcntl", {equal(1, command)});
  }
  return filter;
}

}  // namespace
}  // namespace provost

int main(int count, char** arguments) try {
  if (count != 2) {
    throw provost::Error("usage: filter_compiler HEADER");
  }
  // The filters are for the kernel that will run them, which need not be the one that builds them.
  seccomp_api_set(5);
  std::string header = "#pragma once\n\n#include <linux/filter.h>\n\nnamespace provost {\n";
  header += provost::allowlist().as_array("allowlist");
  header += provost::seal().as_array("seal");
  header += provost::reporting(provost::seal()).as_array("reporting_seal");
  header += provost::image_seal().as_array("image_seal");
  header += provost::reporting(provost::image_seal()).as_array("reporting_image_seal");
  header += provost::faked_ownership().as_array("faked_ownership");
  header += provost::set_id().as_array("set_id");
  header += provost::descriptors_only().as_array("descriptors_only");
  provost::write_file(arguments[1], header + "}\n", 0644);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
