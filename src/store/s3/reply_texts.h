// The texts of an XML reply of S3.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provost {

class ReplyTexts {
 public:
  // A reply that is not whole, or not XML, has none.
  explicit ReplyTexts(std::string_view xml);

  // `path` is as in "ListBucketResult/Contents/Key". They come in the reply's order.
  std::vector<std::string> all(std::string_view path) const;
  // Empty if there is none.
  std::string first(std::string_view path) const;

 private:
  std::vector<std::pair<std::string, std::string>> texts_;  // with their paths
};

}  // namespace provost
