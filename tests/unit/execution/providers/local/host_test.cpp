// What the local provider concludes about a host. Real sandboxes are tested in tests/e2e.

#include <fcntl.h>
#include <unistd.h>

#include <set>
#include <sstream>

#include <gmock/gmock.h>

#include "execution/providers/local/cgroup_parents.h"
#include "execution/providers/local/id_mapping.h"
#include "execution/providers/local/limits.h"
#include "execution/providers/local/start_failure.h"
#include "execution/providers/local/toolchains.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr HostCapacity large_host{16 * gibibyte, true};

CgroupParents all_cgroups() {
  const CgroupParent parent{"/own", true};
  return {{Controller::memory, parent}, {Controller::pids, parent}, {Controller::cpu, parent}};
}

TEST(OwnCgroups, AreFoundOnV2) {
  const CgroupParents parents = locate_own_cgroups(
      "0::/user.slice/run-1.scope\n",
      parse_mount_table("30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"));
  ASSERT_EQ(parents.size(), 3);
  EXPECT_EQ(parents.at(Controller::memory).folder, "/sys/fs/cgroup/user.slice/run-1.scope");
  EXPECT_TRUE(parents.at(Controller::cpu).is_v2);
}

TEST(OwnCgroups, PreferV1WhereAControllerIsMountedSo) {
  const CgroupParents parents = locate_own_cgroups(
      "0::/\n4:memory:/box/a\n3:cpuset:/\n2:cpu,cpuacct:/\n",
      parse_mount_table("1 0 0:1 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                        "2 0 0:2 /box /cg/my\\040memory rw - cgroup cgroup rw,memory\n"
                        "3 0 0:3 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                        "4 0 0:4 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"));
  EXPECT_EQ(parents.at(Controller::memory).folder, "/cg/my memory/a");
  EXPECT_EQ(parents.at(Controller::cpu).folder, "/cg/cpu");
  EXPECT_EQ(parents.at(Controller::cpu).hierarchy, "cpu,cpuacct");
  EXPECT_TRUE(parents.at(Controller::pids).is_v2);
}

TEST(OwnCgroups, OutsideTheMountAreNotUsed) {
  const auto mounts = parse_mount_table("1 0 0:1 /box /cg rw - cgroup2 cgroup2 rw\n");
  EXPECT_THAT(locate_own_cgroups("0::/boxer\n", mounts), IsEmpty());
}

TEST(Limits, OneThatIsAskedForIsEnforcedOrRefused) {
  const EnvironmentSpec spec{.budget = {.memory_mb = 128}};
  EXPECT_EQ(choose_limits(spec, {}, all_cgroups(), large_host).commands.memory, 128 * mebibyte);
  EXPECT_THAT([&] { choose_limits(spec, {}, {}, large_host); },
              ThrowsMessage<Error>(HasSubstr("--memory cannot be enforced")));
}

TEST(Limits, ADefaultThatCannotBeEnforcedIsReported) {
  const SandboxLimits limits = choose_limits({}, {.cpu = 2}, {}, large_host);
  std::set<std::string> unenforced;
  for (const Limit& limit : report_limits({}, limits, {})) {
    if (!limit.is_enforced()) {
      unenforced.insert(limit.name);
    }
  }
  EXPECT_THAT(unenforced, ElementsAre("cpu", "memory"));
  EXPECT_TRUE(limits.pids_by_rlimit);
}

TEST(Limits, ADiskIsInMemoryOnlyIfItFitsThere) {
  const auto in_memory = [](ResourceBudget budget, HostCapacity host) {
    return choose_limits({.budget = budget}, {}, all_cgroups(), host).disk_in_memory;
  };
  EXPECT_TRUE(in_memory({.memory_mb = 128, .disk_mb = 64}, large_host));
  EXPECT_FALSE(in_memory({.memory_mb = 128, .disk_mb = 65}, large_host));
  EXPECT_FALSE(in_memory({.disk_mb = 1025}, large_host));
  EXPECT_FALSE(in_memory({.disk_mb = 64}, {16 * gibibyte, false}));
  EXPECT_FALSE(in_memory({}, large_host));
}

TEST(IdMap, GivesTheOwnerTheSandboxUsersPlaceAndMapsNoIdTwice) {
  constexpr unsigned sandbox_user_on_host = 0x7000'0000 + 1000;
  for (const unsigned owner : {0U, 999U, 1000U, 1001U, 65'535U, 65'536U, 3'000'000U}) {
    std::istringstream lines(id_map_with_owner(owner));
    std::map<unsigned, unsigned> mapped;
    std::set<unsigned> targets;
    for (unsigned from = 0, to = 0, count = 0; lines >> from >> to >> count;) {
      for (unsigned step = 0; step < count; ++step) {
        ASSERT_TRUE(mapped.emplace(from + step, to + step).second) << owner;
        ASSERT_TRUE(targets.insert(to + step).second) << owner;
      }
    }
    EXPECT_EQ(mapped.at(owner), sandbox_user_on_host);
    EXPECT_GE(*targets.begin(), 0x7000'0000);
  }
}

TEST(StartFailure, NamesAppArmorAndAProfileForOneProgram) {
  const HostRestrictions ubuntu{.apparmor_limits_user_namespaces = true,
                                .guest_program = "/opt/provost/provost-guest"};
  for (const int refusal : {EPERM, EACCES}) {
    const StartFailure failure("cannot set the host name", refusal, ubuntu);
    EXPECT_THAT(failure.cause(), AllOf(HasSubstr("AppArmor"), HasSubstr("host name")));
    EXPECT_THAT(failure.fix(), AllOf(HasSubstr("/opt/provost/provost-guest"), HasSubstr("userns")));
  }
  EXPECT_THAT(StartFailure("cannot open /x", ENOENT, ubuntu).fix(), IsEmpty());
}

TEST(Toolchains, ShowAnInstallationAndNeverTheFolderAroundIt) {
  const ScratchFolder scratch;
  const std::string home = real_path(scratch.path()).value_or("");
  for (const char* file :
       {".pyenv/shims/python", ".pyenv/bin/pyenv", ".cargo/bin/cargo", ".cargo/credentials.toml",
        ".rustup/settings.toml", "bin/script", "lib/a", "include/a", ".local/bin/a", ".local/lib/a",
        ".local/include/a", "sdk/bin/tool", "sdk/lib/a", "sdk/include/a", "sdk/etc/npmrc"}) {
    scratch.write(file, "");
  }
  std::vector<std::string> path{"/usr/bin"};
  for (const char* entry : {".pyenv/shims", ".pyenv/bin", ".cargo/bin", "bin", ".local/bin",
                            "sdk/bin", "missing/bin"}) {
    path.push_back(home + "/" + entry);
  }
  const Toolchains found = find_toolchains(
      path, [](std::string_view shown) { return is_within(shown, "/usr"); },
      [&](std::string_view folder) { return is_within(home, folder); });
  EXPECT_THAT(found.folders, ElementsAre(home + "/.pyenv", home + "/.cargo/bin", home + "/.rustup",
                                         home + "/sdk"));
  EXPECT_THAT(found.covered_files, ElementsAre(home + "/sdk/etc/npmrc"));
  EXPECT_THAT(found.variables,
              ElementsAre("PYENV_ROOT=" + home + "/.pyenv", "RUSTUP_HOME=" + home + "/.rustup"));
  EXPECT_THAT(found.search_path, ElementsAre(path[0], path[1], path[2], path[3], path[6]));
}

}  // namespace
}  // namespace provost
