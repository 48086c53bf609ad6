#include "contract/living_terms.h"

#include <set>

#include "base/text.h"
#include "base/units.h"
#include "contract/port_request.h"
#include "contract/probe.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr Duration shortest_lifetime(100);
constexpr Duration longest_lifetime = std::chrono::days(3650);

void validate_lifetime(const std::optional<Duration>& lifetime, const std::string& what) {
  if (lifetime && (*lifetime < shortest_lifetime || *lifetime > longest_lifetime)) {
    refuse_input(what + " must be from " + format_duration(shortest_lifetime) + " to " +
                 format_duration(longest_lifetime));
  }
}

void validate_words(std::string_view text, std::size_t longest, const std::string& what) {
  validate_text(text, longest, what);
  if (!is_utf8(text)) {
    refuse_input(what + " is not UTF-8");
  }
}

void validate_ports(const std::vector<std::string>& publish) {
  validate_count(publish.size(), 32, "published ports");
  std::set<std::uint16_t> ports;
  for (const std::string& text : publish) {
    if (const std::uint16_t port = parse_port_request(text).port; !ports.insert(port).second) {
      refuse_input("the port " + std::to_string(port) + " is published twice");
    }
  }
}

}  // namespace

void LivingTerms::validate() const {
  if (!name.empty()) {
    validate_name(name, "the environment's name");
  }
  // Commands such as `diff` take any of these where they take a name.
  for (const std::string prefix : {"env_", "op_", "run_", "snap_"}) {
    if (name.starts_with(prefix)) {
      refuse_input("an environment's name cannot start with `" + prefix + "`, as ids do");
    }
  }
  validate_lifetime(idle_ttl, "the idle lifetime");
  validate_lifetime(hard_ttl, "the hard lifetime");
  validate_words(start, longest_command, "the start command");
  validate_count(ready.size(), 16, "probes");
  for (const std::string& probe : ready) {
    validate_words(probe, longest_command, "the probe");
    parse_probe(probe);
  }
  if (ready_timeout) {
    validate_timeout(*ready_timeout);
  }
  validate_ports(publish);
  for (const std::string& target : targets) {
    validate_words(target, 4 * kibibyte, "the target");
  }
  validate_globs(artifact_scope, "patterns of the artifact scope");
  if (!snapshot_id.empty()) {
    validate_name(snapshot_id, "the snapshot id");
  }
  validate_count(labels.size(), 64, "labels");
  for (const auto& [key, value] : labels) {
    validate_name(key, "the label");
    validate_words(value, kibibyte, "the value of the label `" + key + "`");
  }
}

}  // namespace provost
