#include "store/blob_names.h"

#include "base/error.h"
#include "base/text.h"

namespace provost {
namespace {

std::optional<std::string> with_other_start(std::string_view text, std::string_view start,
                                            std::string_view other) {
  if (!text.starts_with(start) || text.size() != start.size() + 64 ||
      text.find_first_not_of("0123456789abcdef", start.size()) != std::string_view::npos) {
    return std::nullopt;
  }
  return std::string(other).append(text.substr(start.size()));
}

}  // namespace

std::string blob_name(std::string_view content_hash) {
  const std::optional<std::string> name = with_other_start(content_hash, "sha256:", "sha256-");
  if (!name) {
    throw Error(ErrorKind::invalid, in_backticks(content_hash) + " is not a content hash");
  }
  return *name;
}

std::optional<std::string> content_hash_of_blob(std::string_view name) {
  return with_other_start(name, "sha256-", "sha256:");
}

}  // namespace provost
