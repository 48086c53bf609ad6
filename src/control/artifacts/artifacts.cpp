#include "control/artifacts/artifacts.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/ids.h"
#include "base/text.h"

namespace provost {
namespace {

struct Format {
  std::string_view mark;
  ContentType type;
};

constexpr auto by_name_ending = std::to_array<Format>({
    {".diff", {"text/x-diff", "patch"}},
    {".patch", {"text/x-diff", "patch"}},
    {".log", {"text/plain", "log"}},
    {".csv", {"text/csv", "data"}},
    {".tsv", {"text/tab-separated-values", "data"}},
    {".json", {"application/json", "data"}},
    {".jsonl", {"application/x-ndjson", "data"}},
    {".yaml", {"application/yaml", "data"}},
    {".yml", {"application/yaml", "data"}},
    {".parquet", {"application/vnd.apache.parquet", "data"}},
    {".xlsx", {"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "data"}},
    {".png", {"image/png", "image"}},
    {".jpg", {"image/jpeg", "image"}},
    {".jpeg", {"image/jpeg", "image"}},
    {".gif", {"image/gif", "image"}},
    {".webp", {"image/webp", "image"}},
    {".svg", {"image/svg+xml", "image"}},
    {".html", {"text/html", "report"}},
    {".md", {"text/markdown", "report"}},
    {".pdf", {"application/pdf", "report"}},
    {".xml", {"application/xml", "report"}},
    {".docx",
     {"application/vnd.openxmlformats-officedocument.wordprocessingml.document", "report"}},
    {".ipynb", {"application/x-ipynb+json", "notebook"}},
    {".jar", {"application/java-archive", "build"}},
    {".whl", {"application/zip", "build"}},
    {".wasm", {"application/wasm", "build"}},
    {".deb", {"application/vnd.debian.binary-package", "build"}},
    {".zip", {"application/zip", "archive"}},
    {".tar", {"application/x-tar", "archive"}},
    {".gz", {"application/gzip", "archive"}},
    {".tgz", {"application/gzip", "archive"}},
    {".xz", {"application/x-xz", "archive"}},
    {".zst", {"application/zstd", "archive"}},
});

constexpr auto by_first_bytes = std::to_array<Format>({
    {"diff --git ", {"text/x-diff", "patch"}},
    {"SQLite format 3", {"application/vnd.sqlite3", "data"}},
    {"\x89PNG\r\n", {"image/png", "image"}},
    {"\xff\xd8\xff", {"image/jpeg", "image"}},
    {"GIF8", {"image/gif", "image"}},
    {"%PDF-", {"application/pdf", "report"}},
    {"\177ELF", {"application/x-executable", "build"}},
    {"!<arch>\n", {"application/x-archive", "build"}},
    {"PK\x03\x04", {"application/zip", "archive"}},
    {"\x1f\x8b", {"application/gzip", "archive"}},
});

constexpr auto build_folders = std::to_array<std::string_view>({"build", "dist", "out", "target"});

std::string_view plain_mime_type(std::string_view first_bytes) {
  // A full sample may end in the middle of a character.
  const std::string_view whole = first_bytes.size() < Blob::first_bytes_kept
                                     ? first_bytes
                                     : utf8_prefix(first_bytes, first_bytes.size() - 1);
  const bool is_text = whole.find('\0') == std::string_view::npos && is_utf8(whole);
  return is_text ? "text/plain" : "application/octet-stream";
}

ContentType classify_file(std::string_view path, std::string_view first_bytes) {
  std::string name(path);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) {
    return static_cast<char>(std::tolower(letter));
  });
  for (const Format& format : by_name_ending) {
    if (name.ends_with(format.mark)) {
      return format.type;
    }
  }
  for (const Format& format : by_first_bytes) {
    if (first_bytes.starts_with(format.mark)) {
      return format.type;
    }
  }
  const std::size_t slash = name.find('/');
  const bool is_built =
      slash != std::string::npos && std::ranges::count(build_folders, name.substr(0, slash)) > 0;
  return {plain_mime_type(first_bytes), is_built ? "build" : "other"};
}

ScanStatus scan_status_of(const Blob& blob) {
  if (blob.sealed_hash) {
    return ScanStatus::contains_secret;
  }
  if (!blob.findings.signatures.empty()) {
    return ScanStatus::flagged;
  }
  if (blob.findings.problem) {
    return ScanStatus::unscannable;
  }
  if (blob.withholds_token_shapes && !blob.findings.token_shapes.empty()) {
    return ScanStatus::contains_token;
  }
  return blob.scanned ? ScanStatus::clean : ScanStatus::unscanned;
}

}  // namespace

ContentType classify(ArtifactKind kind, std::string_view path, std::string_view first_bytes) {
  switch (kind) {
    case ArtifactKind::standard_output:
    case ArtifactKind::standard_error:
    case ArtifactKind::check_log:
      return {plain_mime_type(first_bytes), "log"};
    case ArtifactKind::patch:
      return {"text/x-diff", "patch"};
    case ArtifactKind::originals:
      return {"application/octet-stream", "patch"};
    case ArtifactKind::bundle:
      return {"application/x-git-bundle", "archive"};
    case ArtifactKind::packages:
      return {"application/vnd.cyclonedx+json", "report"};
    case ArtifactKind::file:
    case ArtifactKind::check_file:
    case ArtifactKind::screenshot:
    case ArtifactKind::download:
    case ArtifactKind::recording:
      break;
  }
  return classify_file(path, first_bytes);
}

Artifact make_artifact(const Blob& blob, const Operation& operation, std::string environment_id,
                       ArtifactKind kind, std::string path) {
  const ContentType type = classify(kind, path, blob.first_bytes);
  return {.artifact_id = new_id("art"),
          .run_id = operation.run_id,
          .operation_id = operation.operation_id,
          .environment_id = std::move(environment_id),
          .kind = kind,
          .path = std::move(path),
          .content_hash = blob.content_hash,
          .mime_type = std::string(type.mime_type),
          .size = blob.size,
          .created_at = now(),
          .classification = std::string(type.classification),
          .scan_status = scan_status_of(blob),
          .secrets_found = blob.secrets_found,
          .findings = blob.findings,
          .sealed_hash = blob.sealed_hash,
          .provenance = operation.provenance};
}

}  // namespace provost
