#include "execution/providers/local/tree_index.h"

#include "base/error.h"
#include "base/hash.h"

namespace provost {
namespace {

constexpr std::string_view header = "provost tree index 1\n";

[[noreturn]] void refuse_index() {
  throw Error("the index of a stored layer is damaged");
}

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string_view take(std::string_view& bytes, std::size_t size) {
  if (bytes.size() < size) {
    refuse_index();
  }
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

template <class Value>
Value take(std::string_view& bytes) {
  Value value{};
  take(bytes, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

EntryState EntryState::of(const struct stat& status) {
  return {.inode = status.st_ino,
          .size = S_ISDIR(status.st_mode) ? 0 : static_cast<std::uint64_t>(status.st_size),
          .changed_seconds = status.st_ctim.tv_sec,
          .modified_seconds = status.st_mtim.tv_sec,
          .changed_nanoseconds = static_cast<std::uint32_t>(status.st_ctim.tv_nsec),
          .modified_nanoseconds = static_cast<std::uint32_t>(status.st_mtim.tv_nsec),
          .mode = status.st_mode,
          .owner = status.st_uid,
          .group = status.st_gid,
          .device = static_cast<std::uint32_t>(status.st_rdev)};
}

std::string format_index(const TreeIndex& index) {
  std::string bytes(header);
  for (const IndexEntry& entry : index) {
    bytes += bytes_of(entry.state);
    bytes += bytes_of(entry.end);
    bytes += bytes_of(entry.content);
    bytes += static_cast<char>((entry.is_opaque ? 1 : 0) | (entry.is_unsure ? 2 : 0));
    bytes += bytes_of(static_cast<std::uint16_t>(entry.name.size()));
    bytes += entry.name;
  }
  return bytes;
}

TreeIndex parse_index(std::string_view bytes) {
  if (take(bytes, header.size()) != header) {
    refuse_index();
  }
  TreeIndex index;
  while (!bytes.empty()) {
    IndexEntry& entry = index.emplace_back();
    entry.state = take<EntryState>(bytes);
    entry.end = take<std::uint32_t>(bytes);
    entry.content = take<decltype(entry.content)>(bytes);
    const auto flags = take<std::uint8_t>(bytes);
    entry.is_opaque = (flags & 1) != 0;
    entry.is_unsure = (flags & 2) != 0;
    entry.name = take(bytes, take<std::uint16_t>(bytes));
  }
  for (std::size_t at = 0; at < index.size(); ++at) {
    if (index[at].end <= at || index[at].end > index.size()) {
      refuse_index();
    }
  }
  return index;
}

std::string digest_of(const TreeIndex& index, uid_t owner) {
  Sha256 hash;
  for (const IndexEntry& entry : index) {
    const std::string other_owner =
        entry.state.owner == owner ? "" : std::to_string(entry.state.owner);
    hash.update(entry.name + '/' + std::to_string(entry.end) + '/' +
                std::to_string(entry.state.mode) + '/' + other_owner + '/');
    hash.update(bytes_of(entry.content));
  }
  return hash.hash();
}

}  // namespace provost
