// The read side: what was recorded, as a given caller may see it.
//
// An object of another tenant, or for an agent one of another subject, throws `not_found` exactly
// as if it did not exist. All methods block, and are safe to call from many threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "contract/operation.h"
#include "control/audit/audit_log.h"
#include "control/environments/registry.h"

namespace provost {

struct Services;

// The subject whose objects alone the caller sees, if there is one.
std::optional<std::string> only_subject(const Identity& caller);

bool may_see(const Identity& caller, const Operation& operation);
bool may_see(const Identity& caller, const EnvironmentRecord& environment);

// For an agent, without what could reveal acceptance files: the details of restricted checks, and
// the content of the files of checks that policy requires.
Operation as_seen_by(const Identity& caller, Operation operation);
Decision as_seen_by(const Identity& caller, Decision decision);

// With neither id, the artifacts of the caller's latest operations.
struct ArtifactFilter {
  std::optional<std::string> operation_id;
  std::optional<std::string> run_id;
};

struct OpenArtifact {
  Artifact artifact;
  Descriptor content;
};

// A workspace with its links to the other objects.
struct WorkspaceRecord {
  Workspace workspace;
  std::string environment_id;
  std::string operation_id;
  std::string run_id;
  std::string tenant;
  std::string subject;
  std::string template_version;
  std::vector<MountSpec> mounts;
  std::vector<VolumeSpec> volumes;
  std::optional<Duration> idle_ttl;
  std::optional<Time> expires_at;
  std::vector<std::string> artifact_ids;  // of its environment's latest operations

  static void describe(auto& self, auto& field) {
    Workspace::describe(self.workspace, field);
    field("environment_id", self.environment_id);
    field("operation_id", self.operation_id);
    field("run_id", self.run_id);
    field("tenant", self.tenant);
    field("subject", self.subject);
    field("template_version", self.template_version);
    field("mounts", self.mounts);
    field("volumes", self.volumes);
    field("idle_ttl_ms", self.idle_ttl);
    field("expires_at", self.expires_at);
    field("artifact_ids", self.artifact_ids);
  }
};

class Records {
 public:
  explicit Records(Services& services) : services_(services) {}

  Operation operation(const Identity& caller, const std::string& operation_id) const;
  std::vector<OperationSummary> operations(const Identity& caller,
                                           const OperationFilter& filter) const;

  Artifact artifact(const Identity& caller, const std::string& artifact_id) const;
  std::vector<Artifact> artifacts(const Identity& caller, const ArtifactFilter& filter) const;
  // Throws if the bytes no longer have their hash, and `forbidden` for an artifact that is withheld
  // or if an agent asks for a restricted one.
  OpenArtifact open_artifact(const Identity& caller, const std::string& artifact_id) const;

  Evidence evidence(const Identity& caller, const std::string& evidence_id) const;

  // By its id, or the latest that has had this name.
  EnvironmentRecord environment(const Identity& caller, const std::string& reference) const;
  std::vector<EnvironmentRecord> environments(const Identity& caller,
                                              const EnvironmentFilter& filter = {}) const;
  WorkspaceRecord workspace(const Identity& caller, const std::string& workspace_id) const;

  // Throws `conflict` while the operation has not finished.
  std::string receipt(const Identity& caller, const std::string& operation_id) const;

  // For the owner and admins, and only the owner may name another tenant. Otherwise these throw
  // `forbidden`, before anything reaches the sink.
  void export_audit(const Identity& caller, const std::optional<std::string>& tenant,
                    const ExportSink& sink) const;
  void export_audit_page(const Identity& caller, const std::optional<std::string>& tenant,
                         std::optional<std::int64_t> before, std::int64_t most,
                         const ExportSink& sink) const;
  AuditReport verify_audit(const Identity& caller, const std::optional<std::string>& tenant) const;

  // A JWK Set. It is for everybody.
  std::string public_keys() const;

 private:
  bool may_see_operation(const Identity& caller, const std::string& operation_id) const;

  Services& services_;
};

}  // namespace provost
