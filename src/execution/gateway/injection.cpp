#include "execution/gateway/injection.h"

#include <algorithm>
#include <cctype>

#include "base/encoding.h"
#include "base/fields.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/path_pattern.h"
#include "execution/gateway/body_fields.h"

namespace provost {
namespace {

constexpr std::string_view basic_scheme = "Basic ";
// Otherwise a small body could grow a thousandfold.
constexpr std::size_t most_places_in_body = 16;

bool replace_all(std::string& text, std::string_view placeholder, std::string_view value) {
  std::size_t at = text.find(placeholder);
  const bool is_there = at != std::string::npos;
  for (; at != std::string::npos; at = text.find(placeholder, at + value.size())) {
    text.replace(at, placeholder.size(), value);
  }
  return is_there;
}

std::optional<std::string> basic_credentials(const http::Field& field) {
  const std::string_view value = field.value;
  const bool is_basic =
      http::equal_ignoring_case(field.name, "Authorization") &&
      http::equal_ignoring_case(value.substr(0, basic_scheme.size()), basic_scheme);
  return is_basic ? from_base64(trim(value.substr(basic_scheme.size()))) : std::nullopt;
}

bool inject_into(http::Field& field, std::string_view placeholder, std::string_view value) {
  if (std::optional<std::string> pair = basic_credentials(field)) {
    if (replace_all(*pair, placeholder, value)) {
      field.value = field.value.substr(0, basic_scheme.size()) + to_base64(*pair);
      return true;
    }
  }
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\t'; };
  if (field.value.find(placeholder) != std::string::npos &&
      std::ranges::any_of(value, is_control)) {
    throw Error(ErrorKind::invalid, "its value has a line break or another control character, " +
                                        std::string("which a header cannot carry"));
  }
  return replace_all(field.value, placeholder, value);
}

bool inject_into_query(std::string& target, std::string_view placeholder,
                       const std::vector<std::string>& keys, std::string_view value) {
  bool is_injected = false;
  for (std::size_t before = target.find('?'); before < target.size();) {
    const std::size_t end = std::min(target.find('&', before + 1), target.size());
    std::string member = target.substr(before + 1, end - before - 1);
    if (std::ranges::count(keys, percent_decoded(member.substr(0, member.find('=')))) > 0 &&
        replace_all(member, placeholder, http::percent_encode(value))) {
      target.replace(before + 1, end - before - 1, member);
      is_injected = true;
    }
    before += 1 + member.size();
  }
  return is_injected;
}

// In lower case. A word ends at all but a letter, and before a capital that follows a small letter.
std::vector<std::string> words_in_name(std::string_view name) {
  std::string spaced;
  for (const unsigned char letter : name) {
    if (std::isupper(letter) != 0 && !spaced.empty() && std::islower(spaced.back()) != 0) {
      spaced += ' ';
    }
    spaced += std::isalpha(letter) != 0 ? static_cast<char>(letter) : ' ';
  }
  return split(lower_case(spaced), ' ');
}

}  // namespace

bool has_placeholder(const HttpRequest& request, std::string_view placeholder) {
  return request.target.find(placeholder) != std::string::npos ||
         request.body.find(placeholder) != std::string::npos ||
         std::ranges::any_of(request.fields, [&](const http::Field& field) {
           return field.value.find(placeholder) != std::string::npos ||
                  basic_credentials(field).value_or("").find(placeholder) != std::string::npos;
         });
}

bool has_any_placeholder(const HttpRequest& request) {
  const auto has_one = [](std::string_view text) {
    constexpr std::string_view prefix = "provost_";
    constexpr std::size_t digits = 40;
    const std::size_t at = text.find(prefix);
    const std::string_view rest =
        at == std::string::npos ? "" : text.substr(at + prefix.size(), digits);
    return rest.size() == digits && rest.find_first_not_of("0123456789abcdef") == std::string::npos;
  };
  return has_one(request.target) || has_one(request.body) ||
         std::ranges::any_of(request.fields, [&](const auto& field) {
           return has_one(field.value) || has_one(basic_credentials(field).value_or(""));
         });
}

std::vector<std::string> basic_forms_of(const HttpRequest& request, const Secret& value) {
  std::vector<std::string> forms;
  for (const http::Field& field : request.fields) {
    if (basic_credentials(field).value_or("").find(value.reveal()) != std::string::npos) {
      forms.emplace_back(trim(std::string_view(field.value).substr(basic_scheme.size())));
    }
  }
  return forms;
}

bool inject(HttpRequest& request, std::string_view placeholder, const SecretBinding& binding,
            const Secret& value) {
  bool is_injected =
      !binding.query_keys.empty() &&
      inject_into_query(request.target, placeholder, binding.query_keys, value.reveal());
  for (http::Field& field : request.fields) {
    if (binding.has_header(field.name)) {
      is_injected = inject_into(field, placeholder, value.reveal()) || is_injected;
    }
  }
  return is_injected;
}

bool is_named_like_password(std::string_view field) {
  std::vector<std::string> words = words_in_name(field);
  constexpr auto trailing = names("confirmation", "confirm", "again", "repeat", "input", "field");
  if (!words.empty() && std::ranges::count(trailing, words.back()) > 0) {
    words.pop_back();
  }
  // A server that splits a form at a semicolon too would take the rest for another field's text.
  if (words.empty() || field.find_first_of(";=&") != std::string_view::npos) {
    return false;
  }
  const std::string& last = words.back();
  return last == "pass" || last == "pw" ||
         std::ranges::any_of(names("password", "passwd", "pwd", "passphrase", "passcode"),
                             [&](std::string_view word) { return last.ends_with(word); });
}

bool inject_into_body(HttpRequest& request, std::string_view placeholder,
                      const std::function<bool(const std::string&)>& is_own, const Secret& value) {
  const std::optional<BodyFormat> format = body_format_of(request.fields);
  if (!request.has_whole_body || !format || request.body.find(placeholder) == std::string::npos) {
    return false;
  }
  std::string body;
  std::size_t places = 0;
  std::string_view rest = request.body;
  for_each_body_field(*format, request.body, [&](const BodyField& field) {
    if (field.value != placeholder || !is_own(field.name)) {
      return;
    }
    if (++places > most_places_in_body) {
      throw Error(ErrorKind::invalid,
                  "the body has more than " + count_of(most_places_in_body, "field") + " for it");
    }
    body.append(rest.begin(), field.spelled.begin()).append(spell_in_body(*format, value.reveal()));
    rest = {field.spelled.end(), rest.end()};
  });
  if (places == 0) {
    return false;
  }
  request.body = std::move(body.append(rest));
  for (http::Field& field : request.fields) {
    if (http::equal_ignoring_case(field.name, "Content-Length")) {
      field.value = std::to_string(request.body.size());
    }
  }
  return true;
}

}  // namespace provost
