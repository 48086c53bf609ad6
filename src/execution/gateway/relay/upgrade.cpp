#include "execution/gateway/relay/upgrade.h"

#include <algorithm>

#include "execution/gateway/relay/header_fields.h"

namespace provost {
namespace {

// Drafts of HTTP/2 had names like h2c-14.
bool is_h2c(std::string_view protocol) {
  return protocol.starts_with("h2c");
}

bool is_websocket(std::string_view protocol) {
  return protocol == "websocket";
}

}  // namespace

UpgradeOffer restrict_upgrade(http::Fields& request, bool allows_other_protocols) {
  const std::vector<std::string> asked = field_items(request, "Upgrade");
  if (asked.empty()) {
    return {};
  }
  UpgradeOffer offer;
  remove_field_items(request, "Upgrade", [&](std::string_view protocol) {
    const bool is_other = allows_other_protocols && !is_websocket(protocol) && !is_h2c(protocol);
    offer.has_websocket = offer.has_websocket || is_websocket(protocol);
    offer.has_other = offer.has_other || is_other;
    return !is_websocket(protocol) && !is_other;
  });
  const bool had_h2c = std::ranges::any_of(asked, is_h2c);
  if (had_h2c) {
    remove_field(request, "HTTP2-Settings");
  }
  remove_field_items(request, "Connection", [&](std::string_view option) {
    return (had_h2c && option == "http2-settings") || (!offer.is_made() && option == "upgrade");
  });
  return offer;
}

UpgradeChoice upgrade_choice(const UpgradeOffer& offer, const http::Fields& reply) {
  const std::vector<std::string> chosen = field_items(reply, "Upgrade");
  if (std::ranges::any_of(chosen, is_websocket)) {
    return offer.has_websocket && chosen.size() == 1 ? UpgradeChoice::websocket
                                                     : UpgradeChoice::not_offered;
  }
  return offer.has_other && std::ranges::none_of(chosen, is_h2c) ? UpgradeChoice::other
                                                                 : UpgradeChoice::not_offered;
}

}  // namespace provost
