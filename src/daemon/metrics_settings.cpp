#include "daemon/metrics_settings.h"

#include <cmath>

#include "base/http/url.h"
#include "contract/validation.h"
#include "daemon/config_values.h"

namespace provost {
namespace {

constexpr double highest_price = 1e9;

// Those that the node does not give stay as they are.
UnitPrices read_unit_prices(const Node& node, UnitPrices prices,
                            std::vector<std::string_view> keys) {
  const auto read = [&](std::string_view key, double& price) {
    keys.push_back(key);
    if (const std::optional<Node> value = node.find(key)) {
      price = value->number();
      if (!std::isfinite(price) || price < 0 || price > highest_price) {
        value->refuse("expected a number from 0 to 1000000000");
      }
    }
  };
  UnitPrices::describe(prices, read);
  node.allow_only(keys);
  return prices;
}

std::string parse_currency(const std::string& text) {
  validate_name(text, "the currency");
  return text;
}

PriceList read_price_list(const Node& section) {
  PriceList prices{.common = read_unit_prices(section, {}, {"currency", "providers"})};
  if (const std::optional<Node> currency = section.find("currency")) {
    prices.currency = parse_at(*currency, parse_currency);
  }
  // One that has been removed from the config still has its past cost.
  if (const std::optional<Node> providers = section.find("providers")) {
    for (const auto& [name, own] : providers->members()) {
      prices.providers[name] = read_unit_prices(own, prices.common, {});
    }
  }
  return prices;
}

std::string parse_traces_url(std::string url) {
  constexpr std::string_view route = "/v1/traces";
  while (url.ends_with('/')) {
    url.pop_back();
  }
  url += url.ends_with(route) ? "" : route;
  http::parse_web_url(url);
  return url;
}

}  // namespace

MetricsSettings read_metrics_settings(const Node& root, const std::string& folder) {
  MetricsSettings settings;
  if (const std::optional<Node> prices = root.find("prices")) {
    settings.prices = read_price_list(*prices);
  }
  const std::optional<Node> section = root.find("telemetry");
  if (!section) {
    return settings;
  }
  section->allow_only(names("log_format", "otlp_url", "otlp_headers_file", "scrape_token_file"));
  if (const std::optional<Node> format = section->find("log_format")) {
    settings.log_format = static_cast<LogFormat>(format->choice(names_of(LogFormat{})));
  }
  if (const std::optional<Node> url = section->find("otlp_url")) {
    settings.traces_url = parse_at(*url, parse_traces_url);
  }
  if (const std::optional<Node> file = section->find("otlp_headers_file")) {
    settings.traces_headers_file = file_at(*file, folder);
  }
  if (const std::optional<Node> file = section->find("scrape_token_file")) {
    settings.scrape_token_file = file_at(*file, folder);
  }
  return settings;
}

}  // namespace provost
