// One request of the E2B API: as it arrives, and once its caller is known.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/e2b/backend.h"
#include "api/rest/query.h"
#include "base/codec.h"
#include "base/http/exchange.h"
#include "base/text.h"
#include "contract/identity.h"

namespace provost::e2b {

struct Arrival {
  const Backend& backend;
  const http::Head& head;
  const std::vector<std::string>& ids;  // from the path
  const rest::Query& query;
};

struct Caller {
  Identity identity;
  std::string sandbox_id;  // that its credential is for, if it is for one
};

// The ways to tell who calls. They throw `unauthenticated`.

// `X-API-KEY`, or a bearer token.
Caller by_api_key(const Arrival& arrival);
// `X-Access-Token`, for the sandbox of `Host` or `E2b-Sandbox-Id`, or else for its own.
Caller by_access_token(const Arrival& arrival);

struct Call {
  const Backend& backend;
  http::Exchange& exchange;
  const Identity& caller;
  const std::string& sandbox_id;
  const std::vector<std::string>& ids;
  const rest::Query& query;

  const http::Head& head() const { return exchange.request().head; }
  // SCHEME://HOST as the client has reached the daemon, perhaps through a proxy that ends TLS.
  std::string origin() const;

  // No body counts as `{}`. Unknown keys are passed over, since newer clients send more.
  template <class Value>
  Value body() const {
    const std::string& text = exchange.request().body;
    return from_json_text<Value>(trim(text).empty() ? "{}" : text, "the request");
  }

  void reply(const json::value& value, int status = 200, http::Fields fields = {}) const;
  void reply_without_content() const;

  struct Listed {
    std::string key;  // unique, and in the order of the list
    json::value value;
  };
  // The page that `limit` and `nextToken` ask for, and `X-Next-Token` if there are more.
  void reply_with_page(std::vector<Listed> items, bool is_descending) const;
};

}  // namespace provost::e2b
