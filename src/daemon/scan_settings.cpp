#include "daemon/scan_settings.h"

#include "base/units.h"
#include "daemon/config_values.h"

namespace provost {
namespace {

constexpr std::int64_t deepest_scan = 32;
constexpr std::int64_t most_scanned_members = 100'000'000;
constexpr Duration longest_scan = std::chrono::minutes(20);

std::uint64_t scanned_size_at(const Node& node, std::uint64_t most) {
  const std::uint64_t bytes = parse_at(node, parse_size);
  if (bytes < mebibyte || bytes > most) {
    node.refuse("expected a size from 1M to " + format_size(most));
  }
  return bytes;
}

ScanLimits read_scan_limits(const Node& section) {
  ScanLimits limits;
  if (const std::optional<Node> depth = section.find("depth")) {
    limits.depth = depth->integer(1, deepest_scan);
  }
  if (const std::optional<Node> members = section.find("members")) {
    limits.members = members->integer(1, most_scanned_members);
  }
  if (const std::optional<Node> unpacked = section.find("unpacked")) {
    limits.unpacked = scanned_size_at(*unpacked, 1024 * gibibyte);
  }
  if (const std::optional<Node> size = section.find("member_size")) {
    limits.member_size = scanned_size_at(*size, 2 * gibibyte);
  }
  if (const std::optional<Node> time = section.find("time")) {
    limits.time = parse_at(*time, parse_duration);
    if (limits.time <= Duration::zero() || limits.time > longest_scan) {
      time->refuse("expected a time above 0 and up to " + format_duration(longest_scan));
    }
  }
  return limits;
}

CompiledRules read_yara_rules(const Node& list, const std::string& folder) {
  std::vector<std::string> files;
  for (const Node& item : list.items()) {
    files.push_back(file_at(item, folder));
  }
  try {
    return compile_yara(files);
  } catch (const Error& error) {
    list.refuse(error.what());
  }
}

}  // namespace

ScanSettings read_scan_settings(const Node& root, const std::string& folder) {
  const std::optional<Node> section = root.find("scan");
  if (!section) {
    return {};
  }
  section->allow_only(
      names("yara", "token_shapes", "depth", "members", "unpacked", "member_size", "time"));
  ScanSettings settings{.limits = read_scan_limits(*section)};
  if (const std::optional<Node> shapes = section->find("token_shapes")) {
    settings.withholds_token_shapes = shapes->choice(names("warn", "withhold")) == 1;
  }
  if (const std::optional<Node> yara = section->find("yara")) {
    settings.rules = read_yara_rules(*yara, folder);
  }
  return settings;
}

}  // namespace provost
