#include "control/capabilities/screen_requests.h"

#include <algorithm>

#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t most_route_steps = 100;

template <class Step>
void for_each_step(std::span<Step> steps, const auto& work) {
  for (std::size_t index = 0; index < steps.size(); ++index) {
    try {
      work(steps[index]);
    } catch (const MissingValue&) {
      throw;
    } catch (const Error& error) {
      refuse_input("step " + std::to_string(index + 1) + ": " + error.what());
    }
  }
}

void validate_step_count(std::size_t count) {
  if (count == 0 || count > most_route_steps) {
    refuse_input("a route has from 1 to " + std::to_string(most_route_steps) + " steps");
  }
}

void require_fixed(const std::string& text, std::string_view key) {
  if (std::ranges::any_of(pieces_of(text), &TextPiece::is_placeholder)) {
    refuse_input("`" + std::string(key) + "` takes no placeholder");
  }
}

void refuse_viewer(bool attaches_viewer) {
  if (attaches_viewer) {
    refuse_input("a route can neither `watch` nor `take_over`; those are for a person");
  }
}

void validate_browser_step(const BrowserAction& step, const Grants& grants, ChannelKind channel) {
  refuse_viewer(step.attaches_viewer());
  if (step.verb == BrowserVerb::connect || !step.paths.empty()) {
    refuse_input("a route can neither `connect` nor upload `paths`; its sandbox has no files");
  }
  if (!step.element.ref.empty() || !step.to_ref.empty()) {
    refuse_input("a `ref` is of one snapshot; name the element by `role` and `name`");
  }
  if (step.pointer.at && channel != ChannelKind::visual) {
    refuse_input("a point needs the channel `visual`; name the element by `role` and `name`");
  }
  if (step.pointer.at && trim(step.reason).empty()) {
    refuse_input("a point needs a `reason`");
  }
  if (!step.secret.empty() && std::ranges::count(grants.secrets, step.secret) == 0) {
    refuse_input("the secret " + in_backticks(step.secret) + " is not among the route's `secrets`");
  }
  require_fixed(step.origin, "origin");
  require_fixed(step.key, "key");
  require_fixed(step.element.role, "role");
}

// With an empty value in it, it would fit what is meant for any value.
void fill_restriction(std::string& text, const Variables& variables) {
  for (const TextPiece& piece : pieces_of(text)) {
    const std::string placeholder = "{" + piece.text + "}";
    if (piece.is_placeholder && trim(variables.fill_text(placeholder)).empty()) {
      refuse_input("the value of " + placeholder + " is empty, and would fit anything");
    }
  }
  text = variables.fill_text(text);
}

void fill_locator(Locator& element, const Variables& variables) {
  fill_restriction(element.name, variables);
  fill_restriction(element.within, variables);
  element.selector = variables.fill_selector(element.selector);
}

// For a part of an address, or a pattern of one.
void fill_address_part(std::string& text, const Variables& variables) {
  if (std::ranges::any_of(pieces_of(text), &TextPiece::is_placeholder)) {
    constexpr std::string_view server = "http://host/";
    text = variables.fill_url(std::string(server) + text).substr(server.size());
  }
}

void fill_typed_text(std::string& text, const Variables& variables) {
  const std::string pattern = text;
  text = variables.fill_text(pattern);
  if (text == "\n" && text != pattern) {
    refuse_input("the value of " + pattern + " is only a line break, which would send the form");
  }
}

void fill_browser_step(BrowserAction& step, const Variables& variables) {
  if (step.verb == BrowserVerb::wait) {
    fill_address_part(step.url, variables);
  } else {
    step.url = variables.fill_url(step.url);
  }
  fill_locator(step.element, variables);
  fill_restriction(step.target, variables);
  fill_restriction(step.find, variables);
  if (step.text && step.verb == BrowserVerb::wait) {
    fill_restriction(*step.text, variables);
  } else if (step.text) {
    fill_typed_text(*step.text, variables);
  }
  for (std::string& value : step.values) {
    value = variables.fill_text(value);
  }
  for (UploadedFile& file : step.files) {
    file = {variables.fill_text(file.name), variables.fill_text(file.content)};
  }
  step.validate();
}

}  // namespace

bool is_on_screen(const ChannelRequest& request) {
  return std::holds_alternative<BrowserCall>(request) ||
         std::holds_alternative<DesktopCall>(request);
}

const Grants* grants_of(const ChannelRequest& request) {
  return std::visit(
      [](const auto& call) -> const Grants* {
        if constexpr (requires { call.grants; }) {
          return &call.grants;
        }
        return nullptr;
      },
      request);
}

void validate_steps(const BrowserCall& call, ChannelKind channel) {
  validate_step_count(call.steps.size());
  for_each_step(std::span(call.steps), [&](const BrowserAction& step) {
    validate_browser_step(step, call.grants, channel);
  });
  if (!call.profile.empty()) {
    validate_name(call.profile, "the profile");
  }
}

void validate_steps(const DesktopCall& call) {
  validate_step_count(call.steps.size());
  for_each_step(std::span(call.steps), [](const DesktopAction& step) {
    refuse_viewer(step.attaches_viewer());
    if (!step.seen.empty()) {
      refuse_input("`seen` is of one screenshot; name the `window`");
    }
  });
}

void fill_steps(std::vector<BrowserAction>& steps, const Variables& variables) {
  const Variables all = variables.without_omissions();
  for_each_step(std::span(steps), [&](BrowserAction& step) { fill_browser_step(step, all); });
}

void fill_steps(std::vector<DesktopAction>& steps, const Variables& variables) {
  for_each_step(std::span(steps), [&](DesktopAction& step) {
    fill_restriction(step.window, variables);
    if (step.text) {
      step.text = variables.fill_keystrokes(*step.text);
    }
    step.validate();
  });
}

void fill_page(PageConditions& page, const Variables& variables) {
  const Variables all = variables.without_omissions();
  page.visit = all.fill_url(page.visit);
  fill_address_part(page.url, all);
  fill_restriction(page.title, all);
  for (std::optional<std::string>* text : {&page.text, &page.not_text}) {
    if (*text) {
      fill_restriction(**text, all);
    }
  }
  if (std::optional<ElementCondition>& element = page.element) {
    fill_locator(element->element, all);
    fill_restriction(element->target, all);
    if (element->value) {
      element->value = all.fill_text(*element->value);
    }
  }
  if (page.response) {
    fill_address_part(page.response->url, all);
  }
  page.validate();
}

bool can_confirm_steps(const Check& check) {
  const auto* sql = std::get_if<SqlCheck>(&check);
  return std::holds_alternative<HttpCheck>(check) || std::holds_alternative<MetricCheck>(check) ||
         std::holds_alternative<PageCheck>(check) || (sql != nullptr && !sql->database.empty());
}

}  // namespace provost
