#include "control/policy/network_settings.h"

#include "base/codec.h"
#include "base/files.h"
#include "base/http/url.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/policy/address_classes.h"

namespace provost {
namespace {

constexpr std::size_t most_entries = 10'000;

// The node's text, if `validate` accepts it; else its complaint, with the place.
std::string checked_text(const Node& node, const auto& validate) {
  std::string text = node.text();
  try {
    validate(text);
  } catch (const Error& error) {
    node.refuse(error.what());
  }
  return text;
}

std::vector<std::string> checked_list(const Node& parent, std::string_view key,
                                      void (*validate)(const std::string&)) {
  std::vector<std::string> texts;
  if (const std::optional<Node> list = parent.find(key)) {
    for (const Node& item : list->items()) {
      texts.push_back(checked_text(item, validate));
    }
    if (texts.size() > most_entries) {
      list->refuse("the limit is " + std::to_string(most_entries) + " entries");
    }
  }
  return texts;
}

std::string host_name(const std::string& key) {
  const bool is_wild = key.starts_with("*.");
  const std::optional<Host> host = Host::parse(std::string_view(key).substr(is_wild ? 2 : 0));
  if (!host || host->address || host->text == host_alias) {
    refuse_input(in_backticks(key) + " must be a name or *.name of your own, without a port");
  }
  return (is_wild ? "*." : "") + host->text;
}

void validate_ca_file(const std::string& path) {
  validate_absolute_path(path, "the CA file");
  if (read_file(path).find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
    refuse_input(printable(path) + " holds no certificate in PEM form");
  }
}

void validate_protected(const std::string& text) {
  if (NetworkRule(text, DefaultPorts::any).is_for_requests()) {
    refuse_input("a protected destination is HOST[:PORT], without methods or a path");
  }
}

http::WebUrl url_with_host(const std::string& text) {
  http::WebUrl url = http::parse_web_url(text);
  if (!Host::parse(url.address.host)) {
    refuse_input("its host is neither a name nor an address");
  }
  return url;
}

void validate_proxy(const std::string& text) {
  if (!text.starts_with("http://") || url_with_host(text).target != "/") {
    refuse_input("expected http://[USER:PASSWORD@]HOST:PORT");
  }
}

void read_network(const Node& node, NetworkSettings& settings) {
  node.allow_only(names("hosts", "ca_files", "upstream_proxy", "protected"));
  if (const std::optional<Node> hosts = node.find("hosts")) {
    for (const auto& member : hosts->members()) {
      checked_text(member.second, [&](const std::string& address) {
        validate_count(settings.hosts.size() + 1, most_entries, "hosts");
        if (!IpRange::parse(address)) {
          refuse_input("expected an address, or a range within which DNS may answer");
        }
        if (!settings.hosts.emplace(host_name(member.first), address).second) {
          refuse_input("this name is there twice");
        }
      });
    }
  }
  settings.ca_files = checked_list(node, "ca_files", validate_ca_file);
  settings.protected_destinations = checked_list(node, "protected", validate_protected);
  if (const std::optional<Node> proxy = node.find("upstream_proxy")) {
    settings.upstream_proxy = checked_text(*proxy, validate_proxy);
  }
}

VaultSettings read_vault(const Node& node) {
  auto vault = from_node<VaultSettings>(node);
  checked_text(node.at("address"), [](const std::string& text) {
    if (!url_with_host(text).user_info.empty()) {
      refuse_input("leave out the user and password; Vault takes the token of `token_file`");
    }
  });
  checked_text(node.at("token_file"),
               [](const std::string& path) { validate_absolute_path(path, "the token file"); });
  vault.address.resize(vault.address.find_last_not_of('/') + 1);
  return vault;
}

}  // namespace

NetworkSettings NetworkSettings::read(const Node& root) {
  NetworkSettings settings;
  if (const std::optional<Node> network = root.find("network")) {
    read_network(*network, settings);
  }
  if (const std::optional<Node> vault = root.find("vault")) {
    settings.vault = read_vault(*vault);
  }
  return settings;
}

}  // namespace provost
