#include <map>

#include <gmock/gmock.h>

#include "base/json.h"
#include "execution/images/image_reference.h"
#include "execution/images/oci_image.h"
#include "support/error_from.h"

namespace provost {
namespace {

using testing::HasSubstr;

std::string whole(std::string_view text, std::string_view default_registry = "") {
  return ImageReference::parse(text, default_registry).text();
}

TEST(ImageReference, IsCompletedByDefaults) {
  const std::string digest = sha256("");
  EXPECT_EQ(whole("Images.Test:5000/a/b_c"), "images.test:5000/a/b_c:latest");
  EXPECT_EQ(whole("docker://localhost/a:V1.0"), "localhost/a:V1.0");
  EXPECT_EQ(whole("[::1]:5000/a:1@" + digest), "[::1]:5000/a@" + digest);
  EXPECT_EQ(whole("debian:12", "images.test/library"), "images.test/library/debian:12");
  EXPECT_EQ(whole("team/app", "images.test/library"), "images.test/team/app:latest");
}

TEST(ImageReference, CannotSteerARequest) {
  for (const char* text : {"a.test/../b", "a.test/b?c", "a.test/b:c/../d", "a.test/b:", "a.test/",
                           "a.test/b\r\nc", "a.test#/b", "a.test/b:1%2f"}) {
    EXPECT_THAT(error_from([&] { whole(text); }), HasSubstr("is not HOST")) << text;
  }
  const std::string complaint = error_from([] { whole("user:hunter2@a.test/b"); });
  EXPECT_THAT(complaint, HasSubstr("config.yaml"));
  EXPECT_THAT(complaint, testing::Not(HasSubstr("hunter2")));
}

class OciImages : public testing::Test {
 protected:
  json::object put(const json::value& document) {
    const std::string text = json::serialize(document);
    blobs_[sha256(text)] = text;
    return {{"digest", sha256(text)}, {"size", text.size()}};
  }

  json::object manifest(std::size_t layers, const json::value& settings = nullptr,
                        std::uint64_t layer_size = 1) {
    const json::object files{{"diff_ids", json::array(layers, json::value(sha256("plain")))}};
    const json::object layer{{"digest", sha256("packed")}, {"size", layer_size}};
    return put(json::object{{"config", put(json::object{{"rootfs", files}, {"config", settings}})},
                            {"layers", json::array(layers, layer)}});
  }

  static json::object index(const std::vector<json::object>& entries) {
    return {{"manifests", json::array(entries.begin(), entries.end())}};
  }

  SystemImage read(const std::vector<json::object>& entries, const std::string& tag = "") {
    const auto find = [&](const BlobLink& link, DocumentKind) { return blobs_.at(link.digest); };
    return read_layout_image(json::serialize(index(entries)), tag, find).system;
  }

 private:
  std::map<std::string, std::string> blobs_;
};

json::object named(json::object entry, const char* name) {
  entry["annotations"] = json::object{{"io.containerd.image.name", name}};
  return entry;
}

json::object built_for(json::object entry, std::string_view architecture, const char* variant) {
  entry["platform"] = {{"os", "linux"}, {"architecture", architecture}, {"variant", variant}};
  return entry;
}

TEST_F(OciImages, BringTheirSettings) {
  const json::object settings{{"Env", json::array{"A=1", "B=x=y", "A=2", "NO_VALUE"}},
                              {"User", "app:staff"},
                              {"WorkingDir", "srv"}};
  const SystemImage image = read({manifest(1, settings)});
  EXPECT_EQ(image.env, (std::map<std::string, std::string>{{"A", "2"}, {"B", "x=y"}}));
  EXPECT_EQ(image.user, "app:staff");
  EXPECT_EQ(image.cwd, "/srv");
}

TEST_F(OciImages, AreChosenByTag) {
  const std::vector entries{named(manifest(1), "images.test/library/app:1"),
                            named(manifest(2), "images.test/library/app:2")};
  for (const char* tag : {"2", "app:2", "images.test/library/app:2"}) {
    EXPECT_EQ(read(entries, tag).layers.size(), 2) << tag;
  }
  EXPECT_THAT(error_from([&] { read(entries); }), HasSubstr("several images"));
  EXPECT_THAT(error_from([&] { read(entries, "pp:2"); }, ErrorKind::not_found), HasSubstr("app:1"));
}

TEST_F(OciImages, AreChosenByPlatformWithTheBaselineFirst) {
  const json::object platforms = index({built_for(manifest(1), "unknown", ""),
                                        built_for(manifest(2), own_architecture(), "v3"),
                                        built_for(manifest(3), own_architecture(), "")});
  EXPECT_EQ(read({put(platforms)}).layers.size(), 3);
}

TEST_F(OciImages, HaveLimits) {
  EXPECT_EQ(read({manifest(most_layers, nullptr, largest_layer)}).layers.size(), most_layers);
  EXPECT_THAT(error_from([&] { read({manifest(most_layers + 1)}); }, ErrorKind::too_large),
              HasSubstr("127 layers"));
  EXPECT_THAT(
      error_from([&] { read({manifest(1, nullptr, largest_layer + 1)}); }, ErrorKind::too_large),
      HasSubstr("32 GiB"));

  json::object entry = manifest(0);
  for (int depth = 0; depth < 4; ++depth) {
    entry = put(index({entry}));
  }
  EXPECT_TRUE(read({entry}).layers.empty());
  EXPECT_THAT(error_from([&] { read({put(index({entry}))}); }), HasSubstr("nested"));
}

TEST_F(OciImages, NameBlobsOnlyByDigest) {
  const json::object entry{{"digest", "sha256:../../decoy"}, {"size", 1}};
  EXPECT_THAT(error_from([&] { read({entry}); }), HasSubstr("no SHA-256 digest"));
}

TEST(BlobCheck, StopsAtTheFirstByteTooMany) {
  BlobCheck check({sha256("abc"), 3});
  check.add("ab");
  EXPECT_THAT(error_from([&] { check.finish(); }), HasSubstr("does not match"));
  check.add("c");
  EXPECT_NO_THROW(check.finish());
  EXPECT_THAT(error_from([&] { check.add("d"); }), HasSubstr("longer than 3 bytes"));
}

}  // namespace
}  // namespace provost
