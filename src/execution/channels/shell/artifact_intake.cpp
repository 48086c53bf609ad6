#include "execution/channels/shell/artifact_intake.h"

#include <algorithm>
#include <future>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t longest_kept_finding = 400;

// Paths come from the file, and go into records.
void make_fit_for_records(ScanFindings& findings, const SharedPatterns& patterns) {
  const auto make_fit = [&](std::string& text) {
    text = printable(redact(patterns, text));
    if (text.size() > longest_kept_finding) {
      const std::size_t half = longest_kept_finding / 2;
      text = abbreviate(text, half) + std::string(utf8_suffix(text, half));
    }
  };
  std::ranges::for_each(findings.signatures, make_fit);
  std::ranges::for_each(findings.token_shapes, make_fit);
  if (findings.problem) {
    make_fit(*findings.problem);
  }
}

void inherit_findings(ScanFindings& bundle, const ScanFindings& patch) {
  if (bundle.signatures.empty()) {
    bundle.signatures = patch.signatures;
  }
  if (bundle.token_shapes.empty()) {
    bundle.token_shapes = patch.token_shapes;
  }
  if (!bundle.problem) {
    bundle.problem = patch.problem;
  }
}

}  // namespace

ArtifactIntake::ArtifactIntake(Scanner* scanner, SharedPatterns patterns)
    : patterns_(std::move(patterns)),
      has_rules_(scanner != nullptr && !scanner->edition().empty()),
      withholds_token_shapes_(scanner != nullptr && scanner->withholds_token_shapes()),
      session_(scanner != nullptr ? scanner->begin_session() : nullptr) {}

std::vector<Blob> ArtifactIntake::store(std::vector<File> files) {
  if (files.empty()) {
    return {};
  }
  times_.discovered = now();
  std::vector<std::optional<ScanFormat>> formats;
  for (const File& file : files) {
    formats.push_back(format_to_scan(file));
  }
  times_.classified = now();
  std::vector<ScanFindings> findings;
  for (std::size_t index = 0; index < files.size(); ++index) {
    findings.push_back(scan(files[index], formats[index]));
  }
  times_.scanned = now();
  for (const File& file : files) {
    file.writer->fix_hash();
  }
  times_.hashed = now();
  // Side by side, because a file system serves syncs that wait together with one flush.
  std::vector<std::future<Blob>> commits;
  for (File& file : files) {
    commits.push_back(std::async(commits.empty() ? std::launch::deferred : std::launch::async,
                                 [owned = std::move(file.writer)] { return owned->commit(); }));
  }
  std::vector<Blob> blobs;
  for (std::size_t index = 0; index < commits.size(); ++index) {
    Blob& blob = blobs.emplace_back(commits[index].get());
    blob.findings = std::move(findings[index]);
    blob.withholds_token_shapes = withholds_token_shapes_;
  }
  times_.stored = now();
  return blobs;
}

// Nothing if the search of the bytes as they came has told all that there is to know.
std::optional<ScanFormat> ArtifactIntake::format_to_scan(const File& file) const {
  const ScannedWriter& writer = *file.writer;
  const auto only_if = [&](bool is_needed, ScanFormat format) {
    return session_ && is_needed ? std::optional(format) : std::nullopt;
  };
  switch (file.kind) {
    case ArtifactKind::patch:
      // Only the helper can say which file holds a token, and that it is not on a removed line.
      return only_if(has_rules_ || writer.has_archive() || !writer.token_shapes().empty(),
                     ScanFormat::patch);
    case ArtifactKind::bundle:
      return only_if(has_rules_, ScanFormat::git_objects);
    case ArtifactKind::file:
    case ArtifactKind::download:
      return only_if(has_rules_ || writer.has_archive(), ScanFormat::file);
    default:
      return std::nullopt;
  }
}

ScanFindings ArtifactIntake::scan(File& file, std::optional<ScanFormat> format) {
  ScannedWriter& writer = *file.writer;
  if (file.kind == ArtifactKind::bundle) {
    writer.suspect(secrets_in_patch_);
  }
  ScanFindings findings;
  if (format) {
    findings = ask_helper(writer, *format);
  } else if (file.kind != ArtifactKind::originals) {
    const std::set<std::string> shapes = writer.token_shapes();
    findings.token_shapes.assign(shapes.begin(), shapes.end());
  }
  if (file.kind == ArtifactKind::patch) {
    secrets_in_patch_ = writer.secrets();
    findings_in_patch_ = findings;
  } else if (file.kind == ArtifactKind::bundle) {
    inherit_findings(findings, findings_in_patch_);
  }
  return findings;
}

ScanFindings ArtifactIntake::ask_helper(ScannedWriter& writer, ScanFormat format) {
  // What is sealed or packed is shown to the helper from memory, and never put on disk.
  const Descriptor content =
      format == ScanFormat::git_objects ? writer.open_packed() : writer.open_plain();
  if (!content) {
    return {.problem = "what would have to be in memory to scan it is more than " +
                       format_size(ScannedWriter::most_in_memory)};
  }
  Redactor unpacked(patterns_);
  const Redactor::Sink ignore = [](std::string_view) {};
  ScanRequest request{.format = format};
  if (patterns_) {
    request.on_unpacked = [&](std::string_view bytes) { unpacked.feed(bytes, ignore); };
  }
  ScanReport report = session_->scan(content.get(), request);
  unpacked.finish(ignore);
  writer.suspect(unpacked.found());
  make_fit_for_records(report, patterns_);
  return {std::move(report.signatures), std::move(report.token_shapes), std::move(report.problem)};
}

}  // namespace provost
