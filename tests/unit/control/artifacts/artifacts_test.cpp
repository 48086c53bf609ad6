#include "control/artifacts/artifacts.h"

#include <gtest/gtest.h>

namespace provost {
namespace {

std::string type_of(std::string_view path, std::string_view first_bytes = "text",
                    ArtifactKind kind = ArtifactKind::file) {
  const ContentType type = classify(kind, path, first_bytes);
  return std::string(type.classification).append(" ").append(type.mime_type);
}

TEST(Artifacts, AreClassifiedByKindThenNameThenContent) {
  EXPECT_EQ(type_of("patch.diff", "", ArtifactKind::patch), "patch text/x-diff");
  EXPECT_EQ(type_of("stdout.log", "\xff", ArtifactKind::standard_output),
            "log application/octet-stream");
  EXPECT_EQ(type_of("test.log"), "log text/plain");
  EXPECT_EQ(type_of("out/Sales.CSV"), "data text/csv");
  EXPECT_EQ(type_of("screenshot", "\x89PNG\r\n\x1a\n"), "image image/png");
  EXPECT_EQ(type_of("coverage.html"), "report text/html");
  EXPECT_EQ(type_of("study.ipynb"), "notebook application/x-ipynb+json");
  EXPECT_EQ(type_of("server", "\177ELF"), "build application/x-executable");
  EXPECT_EQ(type_of("dist/app.js"), "build text/plain");
  EXPECT_EQ(type_of("download.tar.gz"), "archive application/gzip");
  EXPECT_EQ(type_of("notes", std::string(Blob::first_bytes_kept - 2, 'a') + "\xe2\x82"),
            "other text/plain");
}

TEST(Artifacts, NameWhereTheyCameFrom) {
  const Operation operation{
      .operation_id = "op-1", .run_id = "run-1", .provenance = {.subject = "agent:ci"}};
  const Artifact artifact =
      make_artifact({"sha256:ab", 3, "a,b"}, operation, "env_1", ArtifactKind::file, "a.csv");
  EXPECT_TRUE(artifact.artifact_id.starts_with("art_"));
  EXPECT_EQ(artifact.operation_id, "op-1");
  EXPECT_EQ(artifact.run_id, "run-1");
  EXPECT_EQ(artifact.environment_id, "env_1");
  EXPECT_EQ(artifact.content_hash, "sha256:ab");
  EXPECT_EQ(artifact.size, 3);
  EXPECT_EQ(artifact.mime_type, "text/csv");
  EXPECT_EQ(artifact.provenance.subject, "agent:ci");
}

}  // namespace
}  // namespace provost
