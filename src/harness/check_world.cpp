#include "harness/check_world.h"

#include <algorithm>

#include "base/error.h"
#include "contract/page_judging.h"
#include "control/artifacts/artifacts.h"
#include "control/environments/description.h"
#include "control/secrets/sealed_blobs.h"
#include "execution/channels/shell/own_programs.h"
#include "harness/held_environment.h"
#include "harness/providers/placing.h"
#include "harness/saving.h"
#include "harness/scopes.h"
#include "verifier/error_lines.h"

namespace provost {
namespace {

constexpr Duration usual_time_to_listen = std::chrono::minutes(1);
constexpr std::uint64_t largest_server_log = 16 * mebibyte;

// In the guest's own words. A check that imitates them is inconclusive, and so gains nothing.
bool lacks_shell(const ExecutionResult& result) {
  return result.ending.exit_code == 127 &&
         result.standard_error.text == "provost: /bin/sh: command not found\n";
}

EnvironmentRecord describe_site(const Operation& operation, const EnvironmentSpec& spec,
                                Services& services) {
  EnvironmentRecord record = describe_environment(operation, spec, Purpose::check);
  place_check(operation, services, record);
  return record;
}

}  // namespace

class CheckWorld::Site : public CheckSite {
 public:
  Site(CheckWorld& world, const CommandCheck& check, std::size_t check_number, EnvironmentSpec spec)
      : world_(world),
        spec_(std::move(spec)),
        own_grants_(check.grants),
        number_(check_number),
        environment_(world.services_, describe_site(world.operation_, spec_, world.services_)),
        folder_("checks/" + std::to_string(check_number) + "/"),
        timeout_(
            check.timeout.value_or(world.operation_.proposal.timeout.value_or(default_timeout))),
        restricted_(!check.files.empty()) {
    Environment& sandbox = environment_.provision({&spec_.grants});
    Transaction transaction = world.services_.database.begin(Durability::deferred);
    world.services_.environments.save(transaction, environment_.record());
    transaction.commit();
    if (const Artifact* patch = world.operation_.find_artifact(ArtifactKind::patch)) {
      apply_patch_in(sandbox,
                     open_content(world.services_.blobs, world.services_.secrets, *patch).get());
    }
  }

  std::string environment_id() const override { return environment_.record().environment_id; }

  void put_files(const std::vector<CheckFile>& files) override {
    put_files_in(environment_.provision(), files);
  }

  Ran run(const std::string& shell_command, const std::string& log_name) override {
    Command command{.argv = {"/bin/sh", "-c", shell_command},
                    .env = spec_.env,
                    .cwd = spec_.cwd,
                    .timeout = timeout_,
                    .output_limit = world_.action_.output_limit};
    CommandLog log(world_.services_.blobs, [this] { return secrets(); });
    const CommandLinks links{
        .output = [&](Stream stream, std::string_view bytes) { log.append(stream, bytes); },
        .interrupts = &world_.interrupts_};
    const Grants& grants = log_name == "command" ? own_grants_ : spec_.grants;
    const Ending ending = run_in_session(environment_.provision(), std::move(command), links,
                                         world_.network_.open(grants, number_));
    log.finish(ending);
    Ran ran{read_result(ending, log)};
    if (lacks_shell(ran.result)) {
      throw Error("the system has no /bin/sh to run it with");
    }
    if (world_.interrupts_.asked_to_end() && !ran.result.ending.succeeded()) {
      ran.result.ending.reason = EndReason::cancelled;
    }
    keep_logs(log, log_name, ran);
    return ran;
  }

  PageSight serve(const PageCheck& check) override {
    const auto run_with_own_grants = [this](Command command, const CommandLinks& links) {
      command.env = spec_.env;
      return run_in_session(environment_.provision(), std::move(command), links,
                            world_.network_.open(own_grants_, number_));
    };
    CommandLog log(world_.services_.blobs, [this] { return secrets(); });
    std::uint64_t room = largest_server_log;
    const auto keep_output = [&](Stream stream, std::string_view bytes) {
      bytes = bytes.substr(0, room);
      room -= bytes.size();
      log.append(stream, bytes);
    };
    PageSight sight = look_at_page(
        ScreenSession(world_.services_, environment_.record(), run_with_own_grants), check, number_,
        {.set_up = {.start = {"/bin/sh", "-c", check.site.command},
                    .start_port = served_port(check),
                    .start_timeout = check.site.timeout.value_or(usual_time_to_listen)},
         .pictures_unmet = true},
        {.output = keep_output, .interrupts = &world_.interrupts_}, world_.operation_,
        environment_id());
    // The server was cut off, perhaps within a secret.
    log.finish({.reason = EndReason::cancelled});
    Ran ran{read_result({}, log)};
    keep_logs(log, "serve", ran);
    std::ranges::move(ran.logs, std::back_inserter(sight.artifacts));
    if (const std::string lines = key_lines(ran.result);
        sight.finding.is_unserved && !lines.empty()) {
      sight.finding.problem += ": " + lines;
    }
    return sight;
  }

  Kept collect(const std::vector<std::string>& artifact_patterns,
               const std::vector<std::string>& junit_patterns) override {
    Collection collection = collect_from(environment_.provision(),
                                         {.artifacts = artifact_patterns, .junit = junit_patterns},
                                         world_.services_.blobs, world_.services_.secrets,
                                         world_.services_.scanner, world_.operation_.caller.tenant);
    Kept kept{.tests = collection.summary.tests,
              .warnings = std::move(collection.summary.warnings)};
    for (const auto& [item, blob] : collection.blobs) {
      const std::optional<Workspace>& workspace = world_.operation_.workspace;
      if (!workspace || may_keep(workspace->artifact_scope, item.path)) {
        kept.artifacts.push_back(artifact_of(blob, ArtifactKind::check_file, "files/" + item.path));
      }
    }
    return kept;
  }

 private:
  SharedPatterns secrets() const {
    return world_.services_.secrets.patterns(world_.operation_.caller.tenant);
  }

  void keep_logs(const CommandLog& log, const std::string& log_name, Ran& ran) const {
    for (const Stream stream : both_streams) {
      if (BlobWriter* writer = log.find(stream)) {
        const std::string name = log_name + "." + std::string(name_of(stream)) + ".log";
        ran.logs.push_back(artifact_of(writer->commit(), ArtifactKind::check_log, name));
        log.note_scan(stream, ran.logs.back());
        excerpt_of(ran.result, stream).artifact_id = ran.logs.back().artifact_id;
      }
    }
  }

  Artifact artifact_of(const Blob& blob, ArtifactKind kind, const std::string& name) const {
    Artifact artifact =
        make_artifact(blob, world_.operation_, environment_id(), kind, folder_ + name);
    artifact.restricted = restricted_;
    return artifact;
  }

  CheckWorld& world_;
  EnvironmentSpec spec_;  // its grants are those of the set-up
  const Grants& own_grants_;
  std::size_t number_;
  HeldEnvironment environment_;
  std::string folder_;
  Duration timeout_;
  bool restricted_;
};

Descriptor CheckWorld::open(const Artifact& artifact) {
  return artifact.sealed_hash ? open_content(services_.blobs, services_.secrets, artifact)
                              : services_.blobs.open(artifact.content_hash);
}

std::unique_ptr<CheckSite> CheckWorld::fresh_site(const CommandCheck& check,
                                                  std::size_t check_number) {
  return site_in(spec_, check, check_number);
}

std::unique_ptr<CheckSite> CheckWorld::fresh_browser(const CommandCheck& check,
                                                     std::size_t check_number) {
  EnvironmentSpec spec = spec_;
  spec.kind = EnvironmentKind::browser;
  return site_in(std::move(spec), check, check_number);
}

PageSight CheckWorld::look(const PageCheck& check, std::size_t check_number, bool is_last) {
  if (!has_lasting_browser()) {
    return looks_.take(check);
  }
  const ScreenSession session(services_, venue_.record(),
                              [this](Command command, const CommandLinks& links) {
                                return venue_.run_look(std::move(command), links, network_);
                              });
  // The verifier does the repeating here, so that other steps get their turn meanwhile.
  return look_at_page(session, {.page = check.page}, check_number, {.pictures_unmet = is_last},
                      {.interrupts = &interrupts_}, operation_, venue_.record().environment_id);
}

std::unique_ptr<CheckSite> CheckWorld::site_in(EnvironmentSpec spec, const CommandCheck& check,
                                               std::size_t check_number) {
  services_.faults.reach("check_site");
  if (interrupts_.asked_to_end()) {
    throw Error("the operation was interrupted");
  }
  spec.reference.clear();
  spec.grants = check.grants;
  spec.origin.snapshot_id.clear();
  spec.origin.blank_volumes = true;
  spec.profile.clear();
  spec.origin.profile_id.clear();
  // Policy's checks come after the caller's. The caller's variables and folder could change
  // what their commands mean.
  if (check_number > operation_.proposal.checks.size()) {
    spec.env.clear();
    spec.cwd.clear();
    spec.devices.clear();
    spec.origin.device_paths.clear();
    return std::make_unique<Site>(*this, check, check_number, std::move(spec));
  }
  for (const auto& [name, value] : action_.env) {
    spec.env[name] = value;
  }
  spec.cwd = action_.cwd;
  if (!check.setup.empty() && !check.grants.network.stated_level &&
      check.grants.network.allow.empty() && check.grants.network.deny.empty()) {
    spec.grants.network = spec_.grants.network;
  }
  return std::make_unique<Site>(*this, check, check_number, std::move(spec));
}

}  // namespace provost
