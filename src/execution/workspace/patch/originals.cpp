#include "execution/workspace/patch/originals.h"

#include "base/error.h"
#include "contract/collection.h"
#include "execution/workspace/patch/patch_format.h"

namespace provost {
namespace {

constexpr std::string_view originals_name = "patch.originals";
constexpr std::size_t blob_id_size = 40;

}  // namespace

std::string format_original(std::string_view content) {
  return (blob_id_of(content) + ' ' + std::to_string(content.size()) + '\n').append(content);
}

Originals::Originals(int file) : file_(file) {
  struct stat status{};
  check_call(fstat(file, &status), "look at", originals_name);
  LineReader lines(file, 0, status.st_size, originals_name);
  if (lines.peek() != originals_header) {
    lines.refuse("it is not in a format that this version of Provost reads");
  }
  lines.take();
  while (!lines.peek().empty()) {
    std::string_view line = lines.take();
    const std::string blob_id(line.substr(0, blob_id_size));
    const auto size = take_prefix(line, blob_id + ' ') ? take_number(line) : std::nullopt;
    if (!size || !line.empty() || *size > largest_text_file || extents_.size() >= most_changes) {
      lines.refuse("expected a blob id and a size within the limits");
    }
    extents_[blob_id] = {lines.offset(), *size};
    lines.skip(*size);
  }
}

std::optional<std::string> Originals::find(const std::string& blob_id) const {
  const auto found = extents_.find(blob_id);
  if (found == extents_.end()) {
    return std::nullopt;
  }
  std::string content = read_at(file_, found->second.offset, found->second.size);
  if (blob_id_of(content) != blob_id) {
    throw Error(ErrorKind::invalid,
                "patch.originals is damaged: a file does not match its blob id");
  }
  return content;
}

}  // namespace provost
