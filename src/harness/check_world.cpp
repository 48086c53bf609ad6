#include "harness/check_world.h"

#include "base/error.h"
#include "control/artifacts/artifacts.h"
#include "control/environments/description.h"
#include "control/secrets/sealed_blobs.h"
#include "execution/channels/shell/own_programs.h"
#include "harness/held_environment.h"
#include "harness/saving.h"
#include "harness/scopes.h"

namespace provost {
namespace {

// In the guest's own words. A check that imitates them is inconclusive, and so gains nothing.
bool lacks_shell(const ExecutionResult& result) {
  return result.ending.exit_code == 127 &&
         result.standard_error.text == "provost: /bin/sh: command not found\n";
}

}  // namespace

class CheckWorld::Site : public CheckSite {
 public:
  Site(CheckWorld& world, const CommandCheck& check, std::size_t check_number, EnvironmentSpec spec)
      : world_(world),
        spec_(std::move(spec)),
        own_grants_(check.grants),
        number_(check_number),
        environment_(world.services_,
                     describe_environment(world.operation_, spec_, Purpose::check)),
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
    CommandLog log(world_.services_.blobs, [this] {
      return world_.services_.secrets.patterns(world_.operation_.caller.tenant);
    });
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
    for (const Stream stream : both_streams) {
      if (BlobWriter* writer = log.find(stream)) {
        const std::string name = log_name + "." + std::string(name_of(stream)) + ".log";
        ran.logs.push_back(artifact_of(writer->commit(), ArtifactKind::check_log, name));
        log.note_scan(stream, ran.logs.back());
        excerpt_of(ran.result, stream).artifact_id = ran.logs.back().artifact_id;
      }
    }
    return ran;
  }

  Kept collect(const std::vector<std::string>& artifact_patterns,
               const std::vector<std::string>& junit_patterns) override {
    Collection collection = collect_from(
        environment_.provision(), {.artifacts = artifact_patterns, .junit = junit_patterns},
        world_.services_.blobs, world_.services_.secrets, world_.operation_.caller.tenant);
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
  services_.faults.reach("check_site");
  if (interrupts_.asked_to_end()) {
    throw Error("the operation was interrupted");
  }
  EnvironmentSpec spec = spec_;
  spec.reference.clear();
  spec.grants = check.grants;
  spec.origin.snapshot_id.clear();
  spec.origin.blank_volumes = true;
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
      check.grants.network.allow.empty()) {
    spec.grants.network = spec_.grants.network;
  }
  return std::make_unique<Site>(*this, check, check_number, std::move(spec));
}

}  // namespace provost
