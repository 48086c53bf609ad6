#include "contract/browser_action.h"

#include <algorithm>

#include "base/text.h"
#include "contract/page_address.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_typed_text = mebibyte;
constexpr std::size_t most_uploaded_bytes = 8 * mebibyte;
constexpr std::uint64_t smallest_snapshot_budget = 256;
constexpr std::uint64_t largest_snapshot_budget = 16 * mebibyte;

// The keys that a verb takes.
std::string keys_of_browser_verb(BrowserVerb verb) {
  std::string view = " tab snapshot find offset budget screenshot full_page settle_ms ";
  std::string locator = view + "ref role name selector within ";
  const std::string element = locator + "target origin ";
  std::string point = element + "at reason modifiers ";
  switch (verb) {
    case BrowserVerb::navigate:
      return view + "url ";
    case BrowserVerb::open_tab:
      return view.substr(4) + "url ";
    case BrowserVerb::click:
      return point + "button clicks ";
    case BrowserVerb::hover:
      return point;
    case BrowserVerb::drag:
      return point + "button to_ref path ";
    case BrowserVerb::scroll:
      return point + "dx dy ";
    case BrowserVerb::type_text:
      return element + "text secret append submit ";
    case BrowserVerb::press:
      return element + "key ";
    case BrowserVerb::select:
      return element + "values ";
    case BrowserVerb::upload:
      return element + "files paths ";
    case BrowserVerb::wait:
      return locator + "url text gone ";
    case BrowserVerb::dialog:
      return view + "accept text ";
    case BrowserVerb::viewport:
      return view + "width height ";
    case BrowserVerb::snapshot:
      return locator;
    case BrowserVerb::screenshot:
      return locator + "reason ";
    case BrowserVerb::connect:
    case BrowserVerb::watch:
    case BrowserVerb::take_over:
      return " ";
    default:
      return view;
  }
}

// Visits the fields of an action, and refuses one that is set but does not apply.
class BrowserKeyCheck {
 public:
  explicit BrowserKeyCheck(BrowserVerb verb) : verb_(verb), keys_(keys_of_browser_verb(verb)) {}

  void operator()(std::string_view, BrowserVerb, Required) const {}

  template <class Value>
  void operator()(std::string_view key, const Value& value) const {
    bool is_set = false;
    if constexpr (requires { value.empty(); }) {
      is_set = !value.empty();
    } else {
      is_set = static_cast<bool>(value);
    }
    if (is_set && keys_.find(" " + std::string(key) + " ") == std::string::npos) {
      refuse_input(in_backticks(key) + " does not apply to " + in_backticks(name_of(verb_)));
    }
  }

 private:
  BrowserVerb verb_;
  std::string keys_;
};

void validate_page_text(std::string_view text, std::size_t longest, std::string_view what) {
  validate_text(text, longest, what);
  if (!is_utf8(text)) {
    refuse_input(std::string(what) + " must be UTF-8");
  }
}

void validate_element_reference(std::string_view text, std::string_view what) {
  if (text.size() < 2 || text.size() > 16 || text[0] != 'e' ||
      text.find_first_not_of("0123456789", 1) != std::string_view::npos) {
    refuse_input(std::string(what) + " must be a reference of a snapshot, as in e5, not " +
                 in_backticks(text));
  }
}

// What the verb cannot do without, if the action lacks that.
std::string_view lack_of_browser_action(const BrowserAction& action) {
  const Pointer& pointer = action.pointer;
  const bool has_element = !action.element.empty();
  const auto unless = [](bool has, std::string_view need) { return has ? "" : need; };
  const std::string_view place =
      unless(has_element || pointer.at, "`ref`, or `role`, `name` or `selector`, or `at`");
  switch (action.verb) {
    case BrowserVerb::navigate:
      return unless(!action.url.empty(), "`url`");
    case BrowserVerb::click:
    case BrowserVerb::hover:
      return place;
    case BrowserVerb::drag:
      return action.to_ref.empty() == pointer.path.empty() ? "either `to_ref` or `path`" : place;
    case BrowserVerb::scroll:
      return unless(has_element || pointer.dx != 0 || pointer.dy != 0, "`dx`, `dy` or an element");
    case BrowserVerb::type_text:
      return action.text.has_value() == !action.secret.empty()
                 ? "either `text` or `secret`"
                 : unless(has_element || action.secret.empty(), "an element for its `secret`");
    case BrowserVerb::press:
      return unless(!action.key.empty(), "`key`");
    case BrowserVerb::select:
      return unless(has_element && !action.values.empty(), "an element and `values`");
    case BrowserVerb::upload:
      return unless(!action.files.empty() || !action.paths.empty(), "`files` or `paths`");
    case BrowserVerb::wait:
      return unless(!action.gone || has_element || action.text || !action.url.empty(),
                    "`text`, `url` or an element for `gone`");
    case BrowserVerb::dialog:
      return unless(action.accept || action.text, "`accept`, true or false");
    case BrowserVerb::switch_tab:
      return unless(!action.tab.empty(), "`tab`");
    case BrowserVerb::viewport:
      return unless(std::min(action.width, action.height) >= 100 &&
                        std::max(action.width, action.height) <= 4096,
                    "`width` and `height`, each from 100 to 4096");
    default:
      return "";
  }
}

void validate_browser_place(const BrowserAction& action) {
  const Pointer& pointer = action.pointer;
  if (pointer.at && !action.element.empty()) {
    refuse_input("give either an element or `at`, not both");
  }
  if ((pointer.at || !pointer.path.empty()) && trim(action.reason).empty()) {
    refuse_input("coordinates need a `reason`: why no element of the snapshot will do");
  }
  const bool acts_on_focus =
      action.verb == BrowserVerb::type_text || action.verb == BrowserVerb::press;
  const bool has_place = pointer.at || !action.element.empty() || acts_on_focus;
  if (!has_place && !(action.target.empty() && action.origin.empty())) {
    refuse_input("`target` and `origin` need an element to be checked on");
  }
  if (!action.to_ref.empty()) {
    validate_element_reference(action.to_ref, "`to_ref`");
  }
  if (!action.origin.empty()) {
    canonical_origin(action.origin);
  }
}

void validate_browser_uploads(const BrowserAction& action) {
  validate_count(action.files.size() + action.paths.size(), 100, "files of an upload");
  std::size_t bytes = 0;
  for (const UploadedFile& file : action.files) {
    validate_page_text(file.name, 255, "a file's `name`");
    if (file.name.find('/') != std::string::npos ||
        file.name.find_first_not_of('.') == std::string::npos) {
      refuse_input("a file's `name` must be a name with no folder, not " + in_backticks(file.name));
    }
    bytes += file.content.size();
  }
  if (bytes > most_uploaded_bytes) {
    refuse_input(
        "`files` may have 8 MiB in all; put larger ones in the environment and use `paths`");
  }
  for (const std::string& path : action.paths) {
    validate_page_text(path, 4 * kibibyte, "a path");
  }
}

void validate_browser_view(const BrowserAction& action) {
  const bool has_snapshot = action.snapshot || action.verb == BrowserVerb::snapshot;
  if (!has_snapshot && (!action.find.empty() || action.offset != 0 || action.budget)) {
    refuse_input("`find`, `offset` and `budget` need `snapshot`");
  }
  if (action.full_page && !action.screenshot && action.verb != BrowserVerb::screenshot) {
    refuse_input("`full_page` needs `screenshot`");
  }
  if (action.budget &&
      (*action.budget < smallest_snapshot_budget || *action.budget > largest_snapshot_budget)) {
    refuse_input("`budget` must be from 256 bytes to 16 MiB");
  }
  if (action.settle && *action.settle > std::chrono::hours(24)) {
    refuse_input("`settle_ms` must be at most 24 hours");
  }
}

}  // namespace

void Locator::validate() const {
  for (const std::string* text : {&role, &name, &selector, &within}) {
    validate_page_text(*text, 4 * kibibyte, "what names an element");
    if (!ref.empty() && !text->empty()) {
      refuse_input("give either `ref`, or `role`, `name`, `selector` and `within`");
    }
  }
  if (!ref.empty()) {
    validate_element_reference(ref, "`ref`");
  }
  if (empty() && !within.empty()) {
    refuse_input("`within` needs `role`, `name` or `selector`");
  }
}

bool BrowserAction::only_looks() const {
  using enum BrowserVerb;
  return verb == BrowserVerb::snapshot || verb == BrowserVerb::screenshot || verb == wait ||
         verb == tabs || verb == cookies || verb == watch;
}

void BrowserAction::validate() const {
  const BrowserKeyCheck check_key(verb);
  describe(*this, check_key);
  element.validate();
  pointer.validate();
  if (const std::string_view lack = lack_of_browser_action(*this); !lack.empty()) {
    refuse_input(in_backticks(name_of(verb)) + " needs " + std::string(lack));
  }
  if (!url.empty() && verb != BrowserVerb::wait) {
    validate_page_address(url, "`url`");
  }
  validate_page_text(url, mebibyte, "`url`");
  validate_page_text(text.value_or(""), longest_typed_text, "`text`");
  validate_page_text(tab, 32, "`tab`");
  validate_page_text(key, 64, "`key`");
  validate_page_text(reason, 500, "`reason`");
  validate_page_text(target, 200, "`target`");
  validate_page_text(find, kibibyte, "`find`");
  if (!secret.empty()) {
    validate_name(secret, "`secret`");
  }
  validate_count(values.size(), 1000, "`values`");
  for (const std::string& value : values) {
    validate_page_text(value, 4 * kibibyte, "a value");
  }
  validate_browser_place(*this);
  validate_browser_uploads(*this);
  validate_browser_view(*this);
}

}  // namespace provost
