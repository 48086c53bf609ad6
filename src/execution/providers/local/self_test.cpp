#include "execution/providers/local/self_test.h"

#include <fcntl.h>

#include <map>

#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/screen_packages.h"
#include "execution/providers/local/start_failure.h"

namespace provost {
namespace {

// Prints "NAME: VALUE" lines.
constexpr const char* probe = R"sh(
cat /proc/self/status
for kind in user mnt pid net ipc uts cgroup; do echo "$kind: $(readlink /proc/self/ns/$kind)"; done
read -r inside outside count </proc/self/uid_map; echo "host_uid: $((outside + $(id -u) - inside))"
echo "routes: $(tail -n +2 /proc/net/route | grep -cv '^lo')"
echo "captured: $(grep -c '^lo.00000000' /proc/net/route)"
echo "read_only: $(grep -cE '^[^ ]+ /(usr|etc)? [^ ]+ ro,' /proc/self/mounts)"
echo changed >file && echo "written: yes"
echo "label: $(cat /proc/self/attr/current)"
)sh";

using Facts = std::map<std::string, std::string>;

Facts run_probe(Environment& environment) {
  std::string output;
  environment.run({.argv = {"/bin/sh", "-c", probe}, .timeout = std::chrono::seconds(30)},
                  {.output = [&](Stream stream, std::string_view bytes) {
                    output += stream == Stream::standard_output ? bytes : "";
                  }});
  Facts facts;
  for (const std::string& line : split(output, '\n')) {
    const std::size_t colon = line.find(':');
    facts[line.substr(0, colon)] = trim(line.substr(colon + 1));
  }
  return facts;
}

Finding finding(std::string name, bool holds, std::string detail) {
  return {std::move(name), holds ? FindingStatus::enforced : FindingStatus::failed,
          (holds ? "" : "expected, but not seen: ") + std::move(detail)};
}

std::vector<Finding> judge_isolation(Facts facts, bool base_is_unchanged) {
  std::vector<Finding> findings;
  for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
    const bool is_own = facts[kind].starts_with(kind + ":[") &&
                        facts[kind] != read_link(AT_FDCWD, "/proc/self/ns/" + kind);
    findings.push_back(finding((kind == "mnt" ? "mount" : kind) + "_namespace", is_own,
                               "the sandbox has its own"));
  }
  const std::string none(16, '0');
  findings.insert(
      findings.end(),
      {finding("not_root", !facts["host_uid"].empty() && !facts["Uid"].starts_with("0"),
               "commands run as uid " + facts["host_uid"] + " of the daemon's user namespace"),
       finding("no_capabilities",
               facts["CapEff"] == none && facts["CapPrm"] == none && facts["CapBnd"] == none,
               "the effective, permitted and bounding sets are empty"),
       finding("no_new_privileges", facts["NoNewPrivs"] == "1", "set-id programs gain nothing"),
       finding("seccomp", facts["Seccomp"] == "2", "an allowlist of system calls is active"),
       finding("read_only_system", facts["read_only"] == "3", "/, /usr and /etc are read-only"),
       finding("copy_on_write", facts["written"] == "yes" && base_is_unchanged,
               "a write to the workspace leaves its base unchanged"),
       finding("no_network", facts["routes"] == "0", "there is no route but loopback")});
  const std::string& label = facts["label"];
  const bool is_confined = label.ends_with("(enforce)") || (label.find(':') != std::string::npos &&
                                                            !label.starts_with("unconfined"));
  findings.push_back({"security_module",
                      is_confined ? FindingStatus::enforced : FindingStatus::unavailable,
                      is_confined ? label : "no AppArmor or SELinux profile confines sandboxes"});
  return findings;
}

// A sandbox gets its default route only once the redirect is in place.
Finding judge_capture(Facts& facts) {
  if (facts["captured"] == "1") {
    return {"network_capture", FindingStatus::enforced,
            "nftables hands every outbound connection to the gateway"};
  }
  return {"network_capture", FindingStatus::unavailable,
          "this kernel offers no nftables NAT: a command cannot be given a network, and "
          "`blocked` stays empty",
          capture_fix()};
}

std::vector<Finding> judge_limits(const Boundary& boundary, const LocalHost& host) {
  std::vector<Finding> findings;
  for (Limit limit : boundary.limits) {
    if (limit.name == "cpu") {
      const auto parent = host.cgroups.find(Controller::cpu);
      limit.enforced_by = parent == host.cgroups.end() ? "none"
                          : parent->second.is_v2       ? "cgroup v2 cpu"
                                                       : "cgroup v1 cpu";
    }
    if (limit.is_enforced()) {
      findings.push_back({limit.name + "_limit", FindingStatus::enforced,
                          "by " + limit.enforced_by + "; default " + limit.value});
    } else {
      findings.push_back({limit.name + "_limit", FindingStatus::unavailable,
                          "the daemon has no " + limit.name +
                              " cgroup to use: no default applies, " + "and --" + limit.name +
                              " is refused",
                          cgroup_fix()});
    }
  }
  return findings;
}

Finding judge_screen(std::string name, ScreenUse use, const std::string& what) {
  const std::vector<std::string> missing = packages_missing_for(use);
  if (missing.empty()) {
    return {std::move(name), FindingStatus::available, "this machine has the programs for " + what};
  }
  return {std::move(name), FindingStatus::unavailable, "this machine lacks programs for " + what,
          command_to_install(missing)};
}

}  // namespace

std::vector<Finding> test_local_provider(Provider& provider, const LocalHost& host) {
  const std::string id = new_id("doctor");
  const std::string base = host.environments_folder + "/" + id + "/base";
  std::vector<Finding> findings;
  try {
    make_folders(base);
    write_file(base + "/file", "unchanged");
    const std::unique_ptr<Environment> environment =
        provider.create(id, {.workspace = base}, std::nullopt);
    Facts facts = run_probe(*environment);
    findings = judge_isolation(facts, read_file(base + "/file") == "unchanged");
    findings.push_back(judge_capture(facts));
    for (Finding& limit : judge_limits(environment->boundary(), host)) {
      findings.push_back(std::move(limit));
    }
    findings.insert(
        findings.end(),
        {judge_screen("browser", ScreenUse::browser, "`--kind browser`"),
         judge_screen("desktop", ScreenUse::desktop, "`--kind desktop`"),
         judge_screen("e2b_desktop", ScreenUse::e2b_desktop, "E2B's template `desktop`")});
  } catch (const StartFailure& failure) {
    findings = {{"sandbox", FindingStatus::failed, failure.cause(), failure.fix()}};
  } catch (const Error& error) {
    findings = {{"sandbox", FindingStatus::failed, error.what()}};
  }
  provider.destroy(id);
  return findings;
}

}  // namespace provost
