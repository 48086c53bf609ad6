#pragma once

#include <string>
#include <vector>

#include "base/http/parser.h"
#include "execution/gateway/relay/relay.h"

namespace provost {

inline const std::string canary = "canary-7Qx2Lm9Vt4Zp8Rk3Wd6Hn1Bs5";
inline const std::string stars(canary.size(), '*');

inline SharedPatterns canary_patterns() {
  static const SharedPatterns patterns =
      std::make_shared<SecretPatterns>(std::vector<NamedValue>{{"CANARY", canary}});
  return patterns;
}

// The redactor lets the first three bytes of a secret pass if a piece ends there. This masks them.
inline std::string fully_masked(std::string text) {
  for (std::size_t shown = 3; shown > 0; --shown) {
    const std::string partly = canary.substr(0, shown) + stars.substr(shown);
    for (std::size_t at = text.find(partly); at != std::string::npos; at = text.find(partly, at)) {
      text.replace(at, stars.size(), stars);
    }
  }
  return text;
}

// Refuses targets that start with /private, and puts its credential in place of PLACEHOLDER.
struct ScriptedGuard final : HttpGuard {
  std::optional<HttpRefusal> admit(HttpRequest& request) override {
    if (request.target.starts_with("/private")) {
      return HttpRefusal{.text = "denied"};
    }
    for (http::Field& field : request.fields) {
      field.value = field.value == "PLACEHOLDER" ? credential : field.value;
    }
    admitted.push_back(request);
    return std::nullopt;
  }
  SharedPatterns secrets() override { return patterns; }
  bool allows_other_protocols() const override { return allows_others; }
  void note_failure(const std::string& reason) override { failures.push_back(reason); }

  SharedPatterns patterns;
  bool allows_others = false;
  std::string credential = canary;
  std::vector<HttpRequest> admitted;
  std::vector<std::string> failures;
};

// Whether a server reads exactly the admitted requests from `sent`. The last may lack some body.
inline bool holds_only_admitted(std::string sent, const std::vector<HttpRequest>& admitted) {
  for (const HttpRequest& request : admitted) {
    const std::unique_ptr<http::Parser> parser = http::Parser::for_request(UINT64_MAX);
    parser->feed(sent);
    const std::optional<http::Head>& head = parser->head();
    if (!head || head->method != request.method || head->target != request.target ||
        head->has_body != request.has_body) {
      return false;
    }
    if (!parser->is_complete()) {
      return &request == &admitted.back();
    }
    sent = parser->take_surplus();
  }
  return sent.empty();
}

}  // namespace provost
