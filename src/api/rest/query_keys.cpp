#include "api/rest/query_keys.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"

namespace provost::rest {

const QueryKey& query_key(std::string_view name) {
  using enum QueryKey::Type;
  // clang-format off
  static constexpr auto all = std::to_array<QueryKey>({
    {"before", text, "Only those that are older than the one with this id"},
    {"before_sequence", number, "Only the records before the one with this `sequence`"},
    {"content_hash", text, "The hash that the bytes must have, as `sha256:HEX`"},
    {"detach", flag, "Answer at once, and let the work go on"},
    {"discard", flag, "Do not save its changes"},
    {"dry_run", flag, "Remove nothing, and report what would be removed"},
    {"end", flag, "Close the input after these bytes"},
    {"environment", text, "Only those of the environment with this id or name"},
    {"erase_audit", text, "Also erase audit records older than this, as in `90d`"},
    {"follow", flag, "Keep sending until the operation has ended"},
    {"input", flag, "Leave the command's input open. Needs `detach`, or the upgrade"},
    {"kind", text, "Whether the name is a volume's, which is the default, or a home's"},
    {"label", pairs, "Only those with all these labels, each as NAME=VALUE"},
    {"limit", number, "The most to list; 100 by default"},
    {"living", flag, "Only living environments"},
    {"mode", text, "The file's permissions, in octal"},
    {"offset", number, "How many bytes to skip"},
    {"operation_id", text, "The id of the operation"},
    {"output", flag, "Whether to send output frames. Only with `Upgrade: provost-stream/1`"},
    {"path", text, "Absolute, or relative to the workspace"},
    {"fetched", flag, "Those that it, or all of a Run, fetched, and not those of its system"},
    {"progress", flag, "Stream the progress, and then the result"},
    {"risk", text, "Only those of this risk: `low`, `medium` or `high`"},
    {"run_id", text, "Only those of this Run"},
    {"since", text, "The start: RFC 3339, a date, or how long ago, as in `7d`. By default 24 hours before the end"},
    {"size", number, "The most bytes to read"},
    {"state", text, "Only those in this state"},
    {"stderr_offset", number, "How many bytes of standard error to skip"},
    {"stdout_offset", number, "How many bytes of standard output to skip"},
    {"step", text, "The length of each point of the series, in whole minutes, as in `1h`"},
    {"task_set", text, "Only those with this value of the label `task_set`"},
    {"take_over", flag, "Also send input, and keep steps out meanwhile"},
    {"tenant", text, "The tenant, if it is not the caller's own"},
    {"timeout_ms", number, "How long the client may stay; an hour by default"},
    {"until", text, "The end, which is left out, in the forms of `since`. By default now"},
    {"user", text, "The user, if it is not the caller"},
    {"wait", flag, "Answer once the operation has ended"},
    {"wait_for_approval", flag, "Wait for the approvers, where the answer would be a 202"},
  });
  // clang-format on
  const auto* found = std::ranges::find(all, name, &QueryKey::name);
  if (found == all.end()) {
    throw Error("the query key `" + std::string(name) + "` is missing from query_key()");
  }
  return *found;
}

void check_query_types(const Query& query, std::span<const std::string_view> keys) {
  for (const std::string_view name : keys) {
    switch (query_key(name).type) {
      case QueryKey::Type::text:
        query.text(name);
        break;
      case QueryKey::Type::flag:
        query.flag(name);
        break;
      case QueryKey::Type::number:
        query.number(name);
        break;
      case QueryKey::Type::pairs:
        query.pairs(name);
        break;
    }
  }
}

}  // namespace provost::rest
