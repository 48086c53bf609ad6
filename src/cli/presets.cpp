#include "cli/presets.h"

#include <algorithm>

#include "base/text.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

using IsGiven = std::function<bool(std::string_view)>;

const Setting& setting_named(std::string key) {
  std::ranges::replace(key, '_', '-');
  std::vector<std::string_view> known;
  for (const Setting& setting : all_settings()) {
    if (setting.flag.name == key || key == std::string_view(&setting.flag.letter, 1) ||
        (key == "labels" && setting.flag.name == "label")) {
      return setting;
    }
    known.push_back(setting.flag.name);
  }
  refuse_input(in_backticks(key) + " is no flag that a preset can hold; the nearest is `" +
               std::string(nearest(key, known)) + "`");
}

// Two flags can name the system. Each --device takes a slot, so those do not add up.
bool is_overridden(const Flag& flag, const IsGiven& is_given) {
  if (flag.name == "image" || flag.name == "template") {
    return is_given("image") || is_given("template");
  }
  return (flag.repeat == Repeat::once || flag.name == "device") && is_given(flag.name);
}

void apply_values(const Setting& setting, const std::vector<std::string>& values, Draft& draft) {
  const Flag& flag = setting.flag;
  if (flag.value.empty()) {
    if (values.size() > 1 || (values.size() == 1 && values[0] != "true" && values[0] != "false")) {
      refuse_input("it is a switch, so write true or false");
    }
    if (values.empty() || values[0] == "true") {
      setting.apply(draft, "");
    }
    return;
  }
  if (values.empty() || std::ranges::count(values, "") > 0) {
    refuse_input("it needs a value: " + std::string(flag.value));
  }
  if (flag.repeat == Repeat::once && values.size() > 1) {
    refuse_input("it takes only one value");
  }
  for (const std::string& value : values) {
    setting.apply(draft, value);
  }
}

// Returns the flags that it left out and that the user should know of.
std::vector<std::string> apply_preset(const Preset& preset, Use use, const IsGiven& is_given,
                                      Draft& draft) {
  if (preset.contains("image") != preset.contains("template")) {
    draft.proposal.environment.image.clear();
    draft.proposal.environment.template_name.clear();
  }
  std::vector<std::string> left_out;
  for (const auto& [key, values] : preset) {
    const Setting& setting = setting_named(key);
    const std::string spelled = "--" + std::string(setting.flag.name);
    try {
      if (!applies_to(setting, use)) {
        left_out.push_back(setting.scope == Scope::living ? "" : spelled);
      } else if (!is_overridden(setting.flag, is_given)) {
        apply_values(setting, values, draft);
      }
    } catch (const Error& error) {
      refuse_input(spelled + ": " + error.what());
    }
  }
  std::erase(left_out, "");
  return left_out;
}

// The user's --allow wins over `network: none`.
void yield_network(Preset& preset, const IsGiven& is_given) {
  const auto level = preset.find("network");
  if (is_given("allow") && level != preset.end() &&
      level->second == std::vector<std::string>{"none"}) {
    preset.erase(level);
  }
}

}  // namespace

Preset fetch_preset(const std::string& name) {
  return read_reply<Preset>(Client().get("/v1/presets/" + http::percent_encode(name)));
}

void apply_presets(const std::vector<std::string>& names, Use use, const Defaults& defaults,
                   const IsGiven& is_given, Draft& draft) {
  for (const std::string& name : names) {
    validate_name(name, "the preset");
    if (!defaults.find_preset) {
      throw Error(ErrorKind::not_found, "there is no preset " + in_backticks(name));
    }
    Preset preset = defaults.find_preset(name);
    yield_network(preset, is_given);
    try {
      const std::vector<std::string> left_out = apply_preset(preset, use, is_given, draft);
      if (!left_out.empty()) {
        remark("`" + std::string(name_of(use)) + "` leaves out these flags of the preset " +
               in_backticks(name) + ": " + join(left_out, ", "));
      }
    } catch (const Error& error) {
      refuse_input("the preset " + in_backticks(name) + " in config.yaml: " + error.what());
    }
  }
}

}  // namespace provost::cli
