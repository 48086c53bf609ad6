#include "execution/providers/local/id_mapping.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/program_output.h"
#include "base/text.h"
#include "execution/providers/local/containment/accounts.h"

namespace provost {
namespace {

// Above the ranges that useradd and systemd hand out, and below 2^31.
constexpr unsigned range_start = 0x7000'0000;
constexpr unsigned range_size = id_count;

std::string map_line(unsigned inside, unsigned outside, unsigned count) {
  return count == 0 ? ""
                    : std::to_string(inside) + " " + std::to_string(outside) + " " +
                          std::to_string(count) + "\n";
}

// Root of a rootless container is an ordinary user outside it.
bool is_host_root() {
  const std::vector<std::string> first_range =
      split(read_file_if_present("/proc/self/uid_map").value_or("0 0"), ' ');
  return geteuid() == 0 && first_range.at(0) == "0" && first_range.at(1) == "0";
}

void write_maps(pid_t pid, const std::string& users, const std::string& groups) {
  const std::string folder = "/proc/" + std::to_string(pid);
  write_file(folder + "/uid_map", users);
  write_file(folder + "/gid_map", groups);
}

bool is_in_range(unsigned id) {
  return id - range_start < range_size;
}

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4 * kibibyte> text;
  getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
  return found == nullptr ? "" : found->pw_name;
}

void map_subordinate_ids(const std::string& program, pid_t pid, unsigned start, unsigned own_id) {
  constexpr unsigned above = sandbox_uid + 1;
  const ProgramOutput output = output_of(
      split(fmt::format("{} {} 0 {} {} {} {} 1 {} {} {}", program, pid, start, sandbox_uid,
                        sandbox_uid, own_id, above, start + above, range_size - above),
            ' '));
  if (!output.succeeded) {
    throw Error(program + " failed: " + printable(trim(output.text)));
  }
}

void map_subordinate_range(pid_t pid, Ids start) {
  map_subordinate_ids("newuidmap", pid, start.uid, geteuid());
  map_subordinate_ids("newgidmap", pid, start.gid, getegid());
}

std::optional<Ids> try_subordinate_range(Launcher& launcher) {
  const auto find_in = [name = own_user_name()](const char* path) {
    return find_subordinate_range(read_file_if_present(path).value_or(""), name, geteuid());
  };
  const std::optional<unsigned> users = find_in("/etc/subuid");
  const std::optional<unsigned> groups = find_in("/etc/subgid");
  if (!users || !groups) {
    return std::nullopt;
  }
  const Launched holder = launcher.launch(LaunchKind::user_namespace);
  try {
    map_subordinate_range(holder.process.pid(), {*users, *groups});
    return Ids{*users, *groups};
  } catch (const Error& error) {
    log_line(std::string("images will have a single id: ") + error.what());
    return std::nullopt;
  }
}

}  // namespace

IdMapping::IdMapping(Launcher& launcher) : launcher_(launcher), has_range_(is_host_root()) {}

uid_t IdMapping::host_uid() const {
  return has_range_ ? range_start + sandbox_uid : geteuid();
}

gid_t IdMapping::host_gid() const {
  return has_range_ ? range_start + sandbox_uid : getegid();
}

const std::optional<Ids>& IdMapping::subordinate_start() {
  std::call_once(subordinate_tried_,
                 [&] { subordinate_start_ = try_subordinate_range(launcher_); });
  return subordinate_start_;
}

bool IdMapping::has_many_ids() {
  return has_range_ || subordinate_start();
}

std::string IdMapping::label() {
  if (has_range_) {
    return "range";
  }
  const std::optional<Ids>& start = subordinate_start();
  return start ? fmt::format("from-{}-{}", start->uid, start->gid) : "single";
}

Ids IdMapping::inside_ids_of(const struct stat& file) {
  const Ids start =
      has_range_ ? Ids{range_start, range_start} : subordinate_start().value_or(Ids{});
  const auto inside = [](unsigned id, unsigned own_id, unsigned first) {
    if (id == own_id) {
      return sandbox_uid;
    }
    return id - first < range_size ? id - first : nobody_id;
  };
  return {inside(file.st_uid, host_uid(), start.uid), inside(file.st_gid, host_gid(), start.gid)};
}

IdScope IdMapping::scope_for(const EnvironmentSpec& spec) {
  const bool needs_more = spec.origin.image && !has_range_ && subordinate_start();
  return needs_more ? IdScope::all_users : IdScope::one_user;
}

void IdMapping::apply_to(pid_t pid, IdScope scope) {
  if (has_range_) {
    const std::string whole_range = map_line(0, range_start, range_size);
    write_maps(pid, whole_range, whole_range);
    return;
  }
  if (scope == IdScope::all_users && subordinate_start()) {
    map_subordinate_range(pid, *subordinate_start());
    return;
  }
  write_file("/proc/" + std::to_string(pid) + "/setgroups", "deny");
  write_maps(pid, map_line(sandbox_uid, host_uid(), 1), map_line(sandbox_uid, host_gid(), 1));
}

int IdMapping::namespace_for_owner_of(const struct stat& file, Ids user, bool only_owner) {
  const auto map_for = [&](unsigned owner, unsigned inside) {
    return only_owner && !is_in_range(owner) ? map_line(owner, range_start + inside, 1)
                                             : id_map_with_owner(owner, inside);
  };
  const std::pair maps{map_for(file.st_uid, user.uid), map_for(file.st_gid, user.gid)};
  const std::scoped_lock lock(mutex_);
  Descriptor& known = namespaces_[maps];
  if (!known) {
    const Launched holder = launcher_.launch(LaunchKind::user_namespace);
    const pid_t pid = holder.process.pid();
    write_maps(pid, maps.first, maps.second);
    known = open_file("/proc/" + std::to_string(pid) + "/ns/user", O_RDONLY);
  }
  return known.get();
}

std::string id_map_with_owner(unsigned owner, unsigned user) {
  // What a sandbox wrote stays within the range, whoever writes there next.
  const unsigned stored_start = is_in_range(owner) ? range_start : 0;
  const unsigned place = owner - stored_start;
  const auto unchanged = [&](unsigned first, unsigned end) {
    return map_line(stored_start + first, range_start + first, end - std::min(first, end));
  };
  if (place == user) {
    return unchanged(0, range_size);
  }
  const unsigned low = std::min(place, user);
  const unsigned high = std::min(std::max(place, user), range_size);
  return unchanged(0, low) + unchanged(low + 1, high) + unchanged(high + 1, range_size) +
         map_line(owner, range_start + user, 1) +
         map_line(stored_start + user, range_start + place, place < range_size ? 1 : 0);
}

std::optional<unsigned> find_subordinate_range(std::string_view file, const std::string& name,
                                               unsigned uid) {
  for (const std::string& line : split(file, '\n')) {
    const std::vector<std::string> fields = split(trim(line), ':');
    if (fields.size() != 3 || (fields[0] != name && fields[0] != std::to_string(uid))) {
      continue;
    }
    const std::optional<unsigned> start = parse_number<unsigned>(fields[1]);
    if (start.value_or(0) > 0 && parse_number<unsigned>(fields[2]).value_or(0) >= range_size) {
      return start;
    }
  }
  return std::nullopt;
}

}  // namespace provost
