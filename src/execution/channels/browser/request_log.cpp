#include "execution/channels/browser/request_log.h"

#include "base/text.h"

namespace provost::browser {
namespace {

constexpr std::size_t most_logged_requests = 2000;
constexpr std::size_t longest_logged_url = 2000;
// A response that goes on for longer is a stream, and the page does not wait for its end.
constexpr Duration longest_body{1000};
constexpr int reads_before_poll = 2;

bool is_in_span(const RequestLog::Entry& entry, const RequestLog::Span& span) {
  return span.tab.empty() ? entry.tab.starts_with('t') : entry.tab == span.tab;
}

}  // namespace

std::string without_query_values(std::string_view url) {
  url = url.substr(0, url.find('#'));
  std::string kept(url.substr(0, url.find('?')));
  const std::vector<std::string> pairs =
      split(url.substr(std::min(kept.size() + 1, url.size())), '&');
  if (const std::size_t host = kept.find("://"); host != std::string::npos) {
    const std::size_t at = kept.rfind('@', kept.find('/', host + 3));
    if (at != std::string::npos && at > host) {
      kept.erase(host + 3, at - host - 2);
    }
  }
  char separator = '?';
  for (const std::string& pair : pairs) {
    // One with no name is all value.
    kept += std::exchange(separator, '&') + pair.substr(0, pair.find('=') + 1);
  }
  return kept;
}

void RequestLog::note(const CdpEvent& event, const std::string& tab) {
  const json::value& params = event.params;
  const auto known = by_id_.find(text_in(params, "requestId"));
  Entry* entry = known == by_id_.end() ? nullptr : &entries_.at(known->second);
  const auto set_status = [&](const json::value& response, std::string_view name) {
    entry->request.status = static_cast<int>(integer_in(response, name));
    entry->stirred_at = Clock::now();
  };
  if (event.method == "Network.requestWillBeSent") {
    if (entry != nullptr && member(params, "redirectResponse").is_object()) {
      set_status(member(params, "redirectResponse"), "status");
      entry->is_over = true;
    }
    if (entry == nullptr || entry->is_over) {
      begin(params, tab);
    }
  } else if (event.method == "Network.webSocketCreated") {
    const json::object handshake{{"method", "GET"}, {"url", text_in(params, "url")}};
    const json::object sent{
        {"requestId", text_in(params, "requestId")}, {"type", "Fetch"}, {"request", handshake}};
    begin(sent, tab);
  } else if (entry == nullptr) {
    return;
  } else if (event.method == "Network.webSocketHandshakeResponseReceived") {
    set_status(member(params, "response"), "status");
    entry->is_over = true;
  } else if (event.method == "Network.responseReceived") {
    set_status(member(params, "response"), "status");
    entry->request.failure.clear();
  } else if (event.method == "Network.loadingFinished" || event.method == "Network.loadingFailed" ||
             (event.method == "Network.webSocketClosed" && !entry->is_over)) {
    entry->is_over = true;
    entry->stirred_at = Clock::now();
    // A download and a reply with no content end so too.
    const std::string failure = text_in(params, "errorText");
    if (!entry->request.status && entry->request.failure.empty()) {
      entry->request.failure = failure.empty() ? "no status was seen" : failure;
    }
  }
}

void RequestLog::begin(const json::value& params, const std::string& tab) {
  const json::value& request = member(params, "request");
  const std::string url = text_in(request, "url");
  const std::string type = text_in(params, "type");
  const bool is_sent = url.starts_with("http") || url.starts_with("ws");
  if (!is_sent || (type == "Other" && url.ends_with("/favicon.ico"))) {
    return;
  }
  Entry& entry = entries_[next_];
  entry.request.method = abbreviate(text_in(request, "method"), 20);
  entry.request.url = abbreviate(without_query_values(url), longest_logged_url);
  entry.id = text_in(params, "requestId");
  entry.whole_url_hash = std::hash<std::string>()(url);
  entry.tab = tab;
  entry.frame = text_in(params, "frameId");
  entry.loader = text_in(params, "loaderId");
  entry.is_document = type == "Document";
  entry.is_asset =
      entry.request.method == "GET" && !entry.is_document && type != "XHR" && type != "Fetch";
  entry.stirred_at = Clock::now();
  by_id_[entry.id] = next_++;
  if (entries_.size() > most_logged_requests) {
    const auto& [number, oldest] = *entries_.begin();
    if (const auto known = by_id_.find(oldest.id);
        known != by_id_.end() && known->second == number) {
      by_id_.erase(known);
    }
    entries_.erase(entries_.begin());
  }
}

void RequestLog::abandon(const std::string& tab, const std::string& frame,
                         const std::string& new_loader) {
  for (auto& [number, entry] : entries_) {
    const bool is_meant = entry.tab == tab && (frame.empty() || entry.frame == frame);
    if (is_meant && !entry.is_over && (new_loader.empty() || entry.loader != new_loader)) {
      entry.is_over = true;
      entry.request.failure = entry.request.status ? "" : "its page has gone";
    }
  }
}

std::vector<const RequestLog::Entry*> RequestLog::entries(const Span& span) const {
  std::vector<const Entry*> found;
  for (auto item = entries_.lower_bound(span.start); item != entries_.end(); ++item) {
    if (is_in_span(item->second, span)) {
      found.push_back(&item->second);
    }
  }
  return found;
}

std::vector<const RequestLog::Entry*> RequestLog::news(const Span& span) const {
  std::vector<const Entry*> found;
  std::unordered_map<std::size_t, int> successes;
  for (const Entry* entry : entries(span)) {
    const PageRequest& request = entry->request;
    if (request.method != "GET") {
      successes.clear();
    } else if (!entry->is_document && request.failure.empty() && request.status.value_or(0) < 400) {
      int& count = successes[entry->whole_url_hash];
      if (count == reads_before_poll) {
        continue;
      }
      count += request.status ? 1 : 0;
    }
    found.push_back(entry);
  }
  return found;
}

std::uint64_t RequestLog::forgotten(const Span& span) const {
  return std::max(next_ - entries_.size(), span.start) - span.start;
}

Instant RequestLog::busy_until(const Span& span) const {
  const Instant present = Clock::now();
  Instant latest{};
  for (const Entry* entry : news(span)) {
    if (!entry->is_over && !entry->request.status) {
      return Instant::max();
    }
    const bool is_streaming = !entry->is_over && entry->stirred_at + longest_body > present;
    latest = std::max(latest, is_streaming ? Instant::max() : entry->stirred_at);
  }
  return latest;
}

}  // namespace provost::browser
