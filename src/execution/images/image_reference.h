// The name of an image in a registry: [HOST[:PORT]/]NAME[:TAG][@DIGEST].
#pragma once

#include <string>
#include <string_view>

namespace provost {

struct ImageReference {
  std::string registry;  // HOST[:PORT], in lower case
  std::string repository;
  std::string tag;  // empty only beside a digest, which then counts alone
  std::string digest;

  // `default_registry` is HOST[:PORT][/PREFIX], or empty. The prefix goes before a name that has
  // only one part. Throws `invalid`.
  static ImageReference parse(std::string_view text, std::string_view default_registry);

  std::string text() const;
  std::string text_with(const std::string& other_digest) const;
};

}  // namespace provost
