// What an operation leaves behind: stored files, and the list of what it changed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/scan_findings.h"

namespace provost {

// What made the artifact. Readers go by this, never by the path: a workspace file may be called
// patch.diff too.
enum class ArtifactKind : std::uint8_t {
  file,             // a workspace file, under its own path
  standard_output,  // stdout.log
  standard_error,   // stderr.log
  patch,            // patch.diff
  originals,        // patch.originals: the text files that the patch modifies, for merging
  bundle,           // commits.bundle
  check_log,        // checks/N/...: what a check printed
  check_file,       // checks/N/...: a file kept from a check's environment
  screenshot,       // of a page or a desktop
  download,         // downloads/NAME
  recording,        // of a browser
  packages,         // sbom.cdx.json: what it fetched, in CycloneDX
};
constexpr auto names_of(ArtifactKind) {
  return names("file", "stdout", "stderr", "patch", "originals", "bundle", "check_log",
               "check_file", "screenshot", "download", "recording", "packages");
}

enum class ScanStatus : std::uint8_t {
  unscanned,        // output that was recovered after a crash; it was masked as it came
  clean,            // nothing was found that withholds it
  redacted,         // a log in which a secret was masked
  contains_secret,  // it is stored sealed, and withheld until it is released
  flagged,          // a signature matched, so it is withheld likewise
  unscannable,      // it could not be scanned wholly, so it is withheld likewise
  contains_token,   // it has a token's shape, and is withheld likewise from all but the owner
};
constexpr auto names_of(ScanStatus) {
  return names("unscanned", "clean", "redacted", "contains_secret", "flagged", "unscannable",
               "contains_token");
}

constexpr bool needs_release(ScanStatus status) {
  return status != ScanStatus::unscanned && status != ScanStatus::clean &&
         status != ScanStatus::redacted;
}

struct Provenance {
  std::string subject;
  std::string fingerprint;
  std::string provider;
  std::string template_digest;

  static void describe(auto& self, auto& field) {
    field("subject", self.subject);
    field("fingerprint", self.fingerprint);
    field("provider", self.provider);
    field("template_digest", self.template_digest);
  }
};

struct Artifact {
  std::string artifact_id;
  std::string run_id;
  std::string operation_id;
  std::string environment_id;
  ArtifactKind kind = ArtifactKind::file;
  std::string path;
  std::string content_hash;
  std::string mime_type;
  std::uint64_t size = 0;
  Time created_at;
  std::string classification;  // patch, log, data, image, report, notebook, build, archive, ...
  ScanStatus scan_status = ScanStatus::unscanned;
  std::vector<std::string> secrets_found;  // their names
  ScanFindings findings;
  std::optional<std::string> sealed_hash;  // of the bytes that are stored in its place
  bool partial = false;
  bool restricted = false;  // may reveal acceptance files, so agents cannot read it
  Provenance provenance;

  static void describe(auto& self, auto& field) {
    field("artifact_id", self.artifact_id);
    field("run_id", self.run_id);
    field("operation_id", self.operation_id);
    field("environment_id", self.environment_id);
    field("kind", self.kind);
    field("path", self.path);
    field("content_hash", self.content_hash);
    field("mime_type", self.mime_type);
    field("size", self.size);
    field("created_at", self.created_at);
    field("classification", self.classification);
    field("scan_status", self.scan_status);
    field("secrets_found", self.secrets_found);
    field("findings", self.findings);
    field("sealed_hash", self.sealed_hash);
    field("partial", self.partial);
    field("restricted", self.restricted);
    field("provenance", self.provenance);
  }
};

// For a warning. Nothing if no token shape was found.
std::optional<std::string> describe_token_shapes(const Artifact& artifact);

struct ArtifactRef {
  std::string artifact_id;
  ArtifactKind kind = ArtifactKind::file;
  std::string path;
  std::string content_hash;
  std::uint64_t size = 0;
  ScanStatus scan_status = ScanStatus::unscanned;

  static ArtifactRef to(const Artifact& artifact) {
    return {artifact.artifact_id,  artifact.kind, artifact.path,
            artifact.content_hash, artifact.size, artifact.scan_status};
  }

  static void describe(auto& self, auto& field) {
    field("artifact_id", self.artifact_id);
    field("kind", self.kind);
    field("path", self.path);
    field("content_hash", self.content_hash);
    field("size", self.size);
    field("scan_status", self.scan_status);
  }
};

enum class ChangeKind : std::uint8_t { added, modified, deleted };
constexpr auto names_of(ChangeKind) {
  return names("added", "modified", "deleted");
}

// One path of the patch.
struct Change {
  std::string path;
  ChangeKind change = ChangeKind::modified;
  // The live base changed at this path while the action ran, so the patch may undo that edit.
  bool conflict = false;

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("change", self.change);
    field("conflict", self.conflict);
  }
};

}  // namespace provost
