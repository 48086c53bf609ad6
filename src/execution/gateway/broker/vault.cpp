#include "execution/gateway/broker/vault.h"

#include "base/files.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/secret.h"
#include "contract/validation.h"
#include "execution/gateway/broker/reply.h"

namespace provost {
namespace {

std::string read_token(const std::string& token_file) {
  const Secret text(read_file(token_file, longest_secret));
  const std::string_view token = trim(without_bom(text.reveal()));
  if (token.empty() || !is_visible_ascii(token)) {
    refuse_input(token_file + " must hold the Vault token alone, on one line");
  }
  return std::string(token);
}

FetchRequest request_for(const VaultSettings& vault, const std::string& path) {
  FetchRequest request{.method = "GET",
                       .url = vault.address + "/v1",
                       .fields = {{"X-Vault-Token", read_token(vault.token_file)},
                                  // A Vault proxy may demand this of its clients.
                                  {"X-Vault-Request", "true"}},
                       .is_operators = true};
  for (const std::string& part : split(path, '/')) {
    request.url += "/" + http::percent_encode(part);
  }
  if (!vault.name_space.empty()) {
    request.fields.push_back({"X-Vault-Namespace", vault.name_space});
  }
  return request;
}

std::string advice_for(int status) {
  const std::string version_2 = "a path in KV version 2 has `data` after the mount";
  switch (status) {
    case 403:
      return "; the token in vault.token_file has expired or may not read it (" + version_2 + ")";
    case 404:
      return "; there is no such secret (" + version_2 + ")";
    case 503:
      return "; it may be sealed";
    default:
      return status / 100 == 3 ? "; no redirect is followed, so give the active node's address"
                               : "";
  }
}

const json::object* object_at(const json::object& parent, std::string_view key) {
  const json::value* member = parent.if_contains(key);
  return member == nullptr ? nullptr : member->if_object();
}

}  // namespace

Secret read_from_vault(const VaultSettings& vault, const std::string& place, const Fetch& fetch) {
  const std::size_t mark = place.find('#');
  const std::string path = place.substr(0, mark);
  const std::string field = place.substr(mark + 1);
  const Fetched reply = fetch(request_for(vault, path));
  if (reply.status != 200) {
    throw Error(kind_of_refusal(reply.status), "Vault answered " + std::to_string(reply.status) +
                                                   " for " + in_backticks(path, 200) +
                                                   advice_for(reply.status));
  }
  const json::object members = members_of(reply);
  const json::object* data = object_at(members, "data");
  // Version 2 puts the fields one level down, beside their metadata.
  if (data != nullptr && object_at(*data, "metadata") != nullptr && data->contains("data")) {
    data = object_at(*data, "data");
  }
  if (data == nullptr) {
    refuse_input("Vault's reply for " + in_backticks(path, 200) + " holds no key-value data");
  }
  const std::string what = "the field " + in_backticks(field) + " of " + in_backticks(path, 200);
  const json::value* value = data->if_contains(field);
  if (value == nullptr) {
    refuse_input(what + " is not in Vault");
  }
  const json::string* text = value->if_string();
  if (text == nullptr || text->size() < shortest_secret || text->size() > longest_secret ||
      text->find('\0') != json::string::npos) {
    refuse_input(what + " in Vault must be text of " + count_of(shortest_secret, "byte") + " to " +
                 format_size(longest_secret) + ", without NUL");
  }
  return Secret(std::string(*text));
}

}  // namespace provost
