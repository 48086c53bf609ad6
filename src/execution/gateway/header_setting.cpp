#include "execution/gateway/header_setting.h"

#include <algorithm>
#include <set>

#include "base/codec.h"
#include "base/hash.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

// Masking every value would damage replies that have `application/json` in them.
bool suggests_credential(const std::string& header) {
  const std::string name = lower_case(header);
  return std::ranges::any_of(
      names("auth", "cookie", "credential", "key", "password", "secret", "token"),
      [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

// All of it, each of its words, and the VALUE of each NAME=VALUE, since a server may echo any.
std::set<std::string> credentials_in(std::string text) {
  constexpr std::size_t shortest_credential = 8;
  std::set<std::string> found{std::string(trim(text))};
  std::ranges::replace_if(
      text,
      [](char letter) { return std::string_view("\t;,\"").find(letter) != std::string::npos; },
      ' ');
  for (const std::string& word : split(text, ' ')) {
    const std::string value = word.substr(word.find('=') + 1);
    found.insert(value.size() >= shortest_credential ? value : word);
  }
  std::erase_if(found, [](const std::string& one) { return one.size() < shortest_credential; });
  return found;
}

// Text is recorded anyway, so hiding it would only keep an approver from seeing it.
std::string stand_in_for(const HeaderValue& value) {
  std::string text;
  for (const HeaderPart& part : value) {
    if (part.text.empty()) {
      return "added by the gateway, " + sha256(to_json_text(value));
    }
    text += part.text;
  }
  return std::string(trim(text));
}

}  // namespace

OpenHeaders open_headers(const AddedHeaders& added, const std::string& tenant,
                         const SecretStore& secrets) {
  OpenHeaders opened{NetworkRule(added.host, DefaultPorts::any)};
  for (const auto& [name, value] : added.set) {
    OpenHeader header{name, value, stand_in_for(value)};
    for (HeaderPart& part : header.value) {
      if (part.sealed.empty()) {
        continue;
      }
      const std::optional<Secret> text =
          secrets.sealing_key().unseal(part.sealed, added.sealing_context(tenant, name));
      if (!text) {
        refuse_input("the header " + name + " was not sealed here for " + added.host);
      }
      part = {.text = std::string(text->reveal())};
      if (suggests_credential(name)) {
        for (const std::string& credential : credentials_in(part.text)) {
          opened.credentials.push_back({name, credential});
        }
      }
    }
    opened.headers.push_back(std::move(header));
  }
  return opened;
}

void remove_header(http::Fields& fields, const std::string& name) {
  const std::string plain = plain_header_name(name);
  std::erase_if(fields,
                [&](const http::Field& field) { return plain_header_name(field.name) == plain; });
}

}  // namespace provost
