#include "harness/check_world.h"

#include "base/error.h"
#include "control/artifacts/artifacts.h"
#include "execution/channels/shell/own_programs.h"
#include "harness/held_environment.h"
#include "harness/saving.h"

namespace provost {

class CheckWorld::Site : public CheckSite {
 public:
  Site(CheckWorld& world, const CommandCheck& check, std::size_t check_number,
       const EnvironmentSpec& spec)
      : world_(world),
        environment_(world.services_,
                     HeldEnvironment::new_record(world.operation_, spec, Purpose::check)),
        folder_("checks/" + std::to_string(check_number) + "/"),
        timeout_(check.timeout.value_or(world.action_.timeout)),
        restricted_(!check.files.empty()) {
    Environment& sandbox = environment_.provision();
    Transaction transaction = world.services_.database.begin(Durability::deferred);
    world.services_.environments.save(transaction, environment_.record());
    transaction.commit();
    if (const Artifact* patch = world.operation_.find_artifact(ArtifactKind::patch)) {
      apply_patch_in(sandbox, world.services_.blobs.open_checked(patch->content_hash).get());
    }
  }

  std::string environment_id() const override { return environment_.record().environment_id; }

  void put_files(const std::vector<CheckFile>& files) override {
    put_files_in(environment_.provision(), files);
  }

  Ran run(const std::string& shell_command, const std::string& log_name) override {
    Command command = world_.action_;
    command.argv = {"/bin/sh", "-c", shell_command};
    command.env = environment_.record().spec.env;
    command.cwd = environment_.record().spec.cwd;
    command.timeout = timeout_;
    CommandLog log(world_.services_.blobs);
    const CommandLinks links{
        .output = [&](Stream stream, std::string_view bytes) { log.append(stream, bytes); },
        .interrupts = &world_.interrupts_};
    Ran ran{read_result(environment_.provision().run(command, links), log)};
    if (world_.interrupts_.asked_to_end() && !ran.result.ending.succeeded()) {
      ran.result.ending.reason = EndReason::cancelled;
    }
    for (const Stream stream : both_streams) {
      if (BlobWriter* writer = log.find(stream)) {
        const std::string name = log_name + "." + std::string(name_of(stream)) + ".log";
        ran.logs.push_back(artifact_of(writer->commit(), ArtifactKind::check_log, name));
        excerpt_of(ran.result, stream).artifact_id = ran.logs.back().artifact_id;
      }
    }
    return ran;
  }

  Kept collect(const std::vector<std::string>& artifact_patterns,
               const std::vector<std::string>& junit_patterns) override {
    Collection collection = collect_from(environment_.provision(),
                                         {.artifacts = artifact_patterns, .junit = junit_patterns},
                                         world_.services_.blobs);
    Kept kept{.tests = collection.summary.tests,
              .warnings = std::move(collection.summary.warnings)};
    for (const auto& [item, blob] : collection.blobs) {
      kept.artifacts.push_back(artifact_of(blob, ArtifactKind::check_file, "files/" + item.path));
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
  HeldEnvironment environment_;
  std::string folder_;
  Duration timeout_;
  bool restricted_;
};

Descriptor CheckWorld::open(const Artifact& artifact) {
  return services_.blobs.open(artifact.content_hash);
}

std::unique_ptr<CheckSite> CheckWorld::fresh_site(const CommandCheck& check,
                                                  std::size_t check_number) {
  services_.faults.reach("check_site");
  if (interrupts_.asked_to_end()) {
    throw Error("the operation was interrupted");
  }
  EnvironmentSpec spec = spec_;
  // Policy's checks come after the caller's. The caller's variables and folder could change
  // what their commands mean.
  if (check_number > operation_.proposal.checks.size()) {
    spec.env.clear();
    spec.cwd.clear();
  }
  return std::make_unique<Site>(*this, check, check_number, spec);
}

}  // namespace provost
