// The checks `http` and `metric`.

#include <cmath>

#include "base/document.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/text.h"
#include "verifier/settling.h"

namespace provost {
namespace {

ChannelReply ask_server(const HttpCall& call, std::size_t check_number, World& world) {
  ChannelReply reply = world.ask(call, check_number);
  const int status = reply.status.value_or(0);
  if (status == 0 || reply.is_cut) {
    throw Error(reply.is_cut ? "the reply is too large to judge" : reply.problem);
  }
  return reply;
}

Reading read_page(const HttpCheck& check, const ChannelReply& reply) {
  const int status = reply.status.value();
  Reading reading{false, "HTTP " + std::to_string(status), sha256(reply.output)};
  if (check.status ? status != *check.status : status / 100 != 2) {
    // Being turned away says nothing about what is true.
    if (status == 401 || status == 403 || status == 429) {
      throw Error("the server would not answer: " + reading.detail);
    }
    return reading;
  }
  if (check.contains && reply.output.find(*check.contains) == std::string::npos) {
    reading.detail = "the reply lacks " + in_backticks(*check.contains);
  } else if (std::optional<std::string> unmet = find_unmet(check.json, reply.output)) {
    reading.detail = std::move(*unmet);
  } else {
    reading.holds = true;
  }
  return reading;
}

// By their labels.
std::vector<std::pair<std::string, std::string>> samples_in(const std::string& reply) {
  const Document document = json_document(reply, "Prometheus's reply");
  const Node root(document);
  if (root.at("status").text() != "success") {
    throw Error("Prometheus refused the query: " + root.at("error").text());
  }
  const Node data = root.at("data");
  const auto value_of = [](const Node& pair) {
    const std::vector<Node> parts = pair.items();
    return parts.size() == 2 ? parts[1].text() : "";
  };
  if (data.at("resultType").choice(names("scalar", "vector")) == 0) {
    return {{"", value_of(data.at("result"))}};
  }
  std::vector<std::pair<std::string, std::string>> samples;
  for (const Node& series : data.at("result").items()) {
    const std::string labels = canonical_json(series.at("metric").value());
    samples.emplace_back(labels == "{}" ? "" : " for " + labels, value_of(series.at("value")));
  }
  return samples;
}

std::optional<std::string> breach_of(const MetricCheck& check, double value) {
  if (check.at_most && value > *check.at_most) {
    return ", above " + canonical_json(*check.at_most);
  }
  if (check.at_least && value < *check.at_least) {
    return ", below " + canonical_json(*check.at_least);
  }
  return std::nullopt;
}

Reading read_series(const MetricCheck& check, const std::string& reply) {
  Reading reading{true, "", sha256(reply)};
  std::string unread = "the query gives no series";
  for (const auto& [labels, text] : samples_in(reply)) {
    const double value =
        parse_number<double>(text.substr(text.starts_with('+') ? 1 : 0)).value_or(NAN);
    const std::string told = ("it is " + text).append(labels);
    if (const std::optional<std::string> breach = breach_of(check, value)) {
      return {false, told + *breach, reading.content_hash};
    }
    if (std::isnan(value)) {
      unread = told;
      reading.holds = false;
    }
    reading.detail = told;
  }
  if (!reading.holds || reading.detail.empty()) {
    throw Error(unread);
  }
  return reading;
}

}  // namespace

void judge(const HttpCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement) {
  const HttpCall call{.url = check.url, .headers = check.headers, .secret = check.secret};
  judge_by_reading([&] { return read_page(check, ask_server(call, check_number, action.world)); },
                   window_of(check.settle), {}, action.world, judgement);
}

void judge(const MetricCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement) {
  const HttpCall call{.url = http::with_query(check.endpoint(), {{"query", check.query}}),
                      .secret = check.secret};
  judge_by_reading(
      [&] { return read_series(check, ask_server(call, check_number, action.world).output); },
      window_of(check.settle), window_of(check.lasting), action.world, judgement);
}

}  // namespace provost
