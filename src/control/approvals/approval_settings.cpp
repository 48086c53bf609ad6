#include "control/approvals/approval_settings.h"

#include "base/document.h"
#include "base/http/url.h"
#include "base/units.h"
#include "control/capabilities/request_reader.h"

namespace provost {
namespace {

constexpr Duration longest_approval_ttl = std::chrono::days(30);

ApprovalTerms read_terms(const Node& parent, ApprovalTerms terms) {
  const std::optional<Node> node =
      parent.value().is_null() ? std::nullopt : parent.find("approvals");
  if (!node) {
    return terms;
  }
  node->allow_only(names("ttl", "webhook"));
  if (const std::optional<Node> ttl = node->find("ttl")) {
    terms.ttl = read_approval_ttl(*ttl);
  }
  if (const std::optional<Node> webhook = node->find("webhook")) {
    terms.webhook = webhook->text();
    placing_errors(*webhook, [&] { http::parse_web_url(terms.webhook); });
  }
  return terms;
}

}  // namespace

Duration read_approval_ttl(const Node& node) {
  Duration ttl;
  const std::string text = node.text();
  placing_errors(node, [&] { ttl = parse_duration(text); });
  if (ttl < std::chrono::seconds(1) || ttl > longest_approval_ttl) {
    node.refuse("an approval's lifetime must be from 1s to " +
                format_duration(longest_approval_ttl));
  }
  return ttl;
}

const ApprovalTerms& ApprovalSettings::of(const std::string& tenant) const {
  const auto own = for_tenants.find(tenant);
  return own == for_tenants.end() ? common : own->second;
}

ApprovalSettings ApprovalSettings::read(const Node& root) {
  ApprovalSettings settings{read_terms(root, {})};
  if (const std::optional<Node> tenants = root.find("tenants")) {
    for (const auto& [name, tenant] : tenants->members()) {
      settings.for_tenants[name] = read_terms(tenant, settings.common);
    }
  }
  return settings;
}

}  // namespace provost
