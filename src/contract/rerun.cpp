#include "contract/rerun.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "contract/validation.h"

namespace provost {
namespace {

using Facts = std::map<std::string, std::string>;

// Lays the fields of a manifest out flat.
struct Flattener {
  Facts facts;

  void operator()(std::string_view name, const std::string& value) {
    if (!value.empty()) {
      facts.emplace(name, value);
    }
  }

  void operator()(std::string_view name, const Facts& values) {
    for (const auto& [key, value] : values) {
      facts.emplace(std::string(name) + "." + key, value);
    }
  }

  void operator()(std::string_view name, const std::vector<std::string>& items) {
    for (const std::string& item : items) {
      facts.emplace(std::string(name) + "." + item, "present");
    }
  }
};

Facts facts_of(const Manifest& manifest) {
  Flattener flattener;
  Manifest::describe(manifest, flattener);
  return std::move(flattener.facts);
}

}  // namespace

std::vector<Difference> differences(const std::string& prefix, const Facts& before,
                                    const Facts& after) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto& [name, value] : before) {
    both.emplace(name, std::pair{value, "none"});
  }
  for (const auto& [name, value] : after) {
    both.try_emplace(name, "none", "").first->second.second = value;
  }
  std::vector<Difference> found;
  for (auto& [name, values] : both) {
    if (values.first != values.second) {
      found.push_back({prefix + name, std::move(values.first), std::move(values.second)});
    }
  }
  return found;
}

std::vector<Difference> differences(const Manifest& before, const Manifest& after) {
  return differences("", facts_of(before), facts_of(after));
}

std::string next_attempt_id(const std::string& operation_id) {
  constexpr std::string_view mark = ".retry-";
  constexpr std::size_t longest_root = 110;
  const std::size_t at = operation_id.rfind(mark);
  const std::optional<std::uint32_t> number =
      at == std::string::npos ? std::nullopt
                              : parse_number<std::uint32_t>(operation_id.substr(at + mark.size()));
  std::string root = number ? operation_id.substr(0, at) : operation_id;
  if (root.size() > longest_root) {
    root = root.substr(0, longest_root - 17) + "." + sha256(root).substr(7, 16);
  }
  return root.append(mark).append(std::to_string(std::uint64_t{number.value_or(0)} + 1));
}

void ReplayRequest::validate() const {
  validate_name(of, "the id");
  if (!template_name.empty() && !image.empty()) {
    refuse_input("give either a template or an image, not both");
  }
}

void Cancellation::validate() const {
  if (!run_id && labels.empty()) {
    refuse_input("say which operations to cancel, by a run id or by labels");
  }
}

}  // namespace provost
