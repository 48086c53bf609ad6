// What config.yaml says about prices, logs, traces and who may scrape.
#pragma once

#include <string>

#include "base/log_format.h"
#include "contract/prices.h"

namespace provost {

struct MetricsSettings {
  PriceList prices;
  LogFormat log_format = LogFormat::text;
  std::string traces_url;           // of an OTLP collector; empty: none are sent
  std::string traces_headers_file;  // a `NAME: VALUE` on each line
  std::string scrape_token_file;    // its holder reads /metrics of all tenants, and nothing else
};

}  // namespace provost
