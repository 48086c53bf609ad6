#include "execution/channels/browser/storage/origin_page.h"

#include <boost/json/serialize.hpp>

#include "execution/channels/browser/storage/storage_script.h"

namespace provost::browser {

// Replies may come after the page has been let go of, so they hold this weakly.
struct OriginPage::Parts : std::enable_shared_from_this<Parts> {
  using Next = void (Parts::*)(const json::value& result);

  Parts(Cdp& pipe, std::string own_origin) : cdp(pipe), origin(std::move(own_origin)) {}

  void ask(std::string_view method, json::object params, Next next) {
    is_busy = true;
    cdp.send(method, std::move(params), session,
             [known = weak_from_this(), next](const CdpReply& reply) {
               if (const std::shared_ptr<Parts> parts = known.lock()) {
                 parts->go_on(reply, next);
               }
             });
  }

  void go_on(const CdpReply& reply, Next next) {
    is_busy = false;
    has_failed = has_failed || reply.failed() || !text_in(reply.result, "errorText").empty() ||
                 !member(reply.result, "exceptionDetails").is_null();
    if (!has_failed) {
      (this->*next)(reply.result);
    }
  }

  void evaluate(std::string_view expression, Next next) {
    ask("Runtime.evaluate",
        {{"expression", expression}, {"awaitPromise", true}, {"returnByValue", true}}, next);
  }

  void attach(const json::value& created) {
    target = text_in(created, "targetId");
    ask("Target.attachToTarget", {{"targetId", target}, {"flatten", true}}, &Parts::intercept);
  }

  void intercept(const json::value& attached) {
    session = text_in(attached, "sessionId");
    cdp.send("Network.enable", {}, session);
    cdp.send("Network.setBypassServiceWorker", {{"bypass", true}}, session);
    cdp.send("Storage.trackIndexedDBForStorageKey", {{"storageKey", origin + "/"}}, session);
    ask("Fetch.enable", {}, &Parts::navigate);
  }

  void navigate(const json::value& /*result*/) {
    ask("Page.navigate", {{"url", origin + "/"}}, &Parts::install);
  }

  void install(const json::value& /*result*/) { evaluate(storage_script(), &Parts::check_origin); }

  void check_origin(const json::value& result) {
    has_failed = text_in(member(result, "result"), "value") != origin;
  }

  void keep(const json::value& result) { found = member(member(result, "result"), "value"); }

  void note(const CdpEvent& event) {
    if (session.empty()) {
      return;
    }
    const bool is_own = event.session == session;
    if (is_own && event.method == "Fetch.requestPaused") {
      json::object answer{
          {"requestId", text_in(event.params, "requestId")}, {"responseCode", 200}, {"body", ""}};
      json::array& headers = answer["responseHeaders"].emplace_array();
      headers.emplace_back(json::object{{"name", "content-type"}, {"value", "text/html"}});
      headers.emplace_back(json::object{{"name", "cache-control"}, {"value", "no-store"}});
      cdp.send("Fetch.fulfillRequest", std::move(answer), session);
    } else if (is_own && event.method.starts_with("Storage.indexedDB")) {
      were_databases_written = true;
    } else if (is_own ? event.method == "Inspector.targetCrashed"
                      : event.method == "Target.detachedFromTarget" &&
                            text_in(event.params, "sessionId") == session) {
      has_failed = true;
      is_busy = false;
    }
  }

  Cdp& cdp;
  std::string origin;
  std::string target;
  std::string session;
  bool is_busy = true;
  bool has_failed = false;
  bool has_read = false;
  bool were_databases_written = true;
  json::value found;
  Cdp::Subscription subscription = cdp.listen([this](const CdpEvent& event) { note(event); });
};

OriginPage::OriginPage(Cdp& cdp, const std::string& context, std::string origin)
    : parts_(std::make_shared<Parts>(cdp, std::move(origin))) {
  const auto attach_or_close = [&cdp, known = std::weak_ptr(parts_)](const CdpReply& reply) {
    if (const std::shared_ptr<Parts> parts = known.lock()) {
      parts->go_on(reply, &Parts::attach);
    } else if (!reply.failed()) {
      cdp.send("Target.closeTarget", {{"targetId", text_in(reply.result, "targetId")}});
    }
  };
  cdp.send("Target.createTarget",
           {{"url", "about:blank"},
            {"browserContextId", context},
            {"hidden", true},
            {"background", true}},
           {}, attach_or_close);
}

OriginPage::~OriginPage() {
  if (!parts_->target.empty()) {
    parts_->cdp.send("Target.closeTarget", {{"targetId", parts_->target}});
  }
}

bool OriginPage::is_busy() const {
  return parts_->is_busy;
}

bool OriginPage::has_failed() const {
  return parts_->has_failed;
}

void OriginPage::write(const StoredOrigin& stored) {
  const json::array arguments{stored.local_storage, stored.indexed_db};
  parts_->evaluate("write(..." + json::serialize(arguments) + ")", &Parts::keep);
}

void OriginPage::read(std::string_view saved_databases) {
  json::array arguments{std::exchange(parts_->were_databases_written, false), nullptr};
  if (!std::exchange(parts_->has_read, true)) {
    arguments.back() = saved_databases;
  }
  parts_->evaluate("read(..." + json::serialize(arguments) + ")", &Parts::keep);
}

bool OriginPage::has_news() const {
  const json::value& found = parts_->found;
  return member(found, "local").is_string() || member(found, "databases").is_string();
}

std::vector<std::string> OriginPage::update(StoredOrigin& stored) {
  const json::value found = std::exchange(parts_->found, {});
  if (member(found, "local").is_string()) {
    stored.local_storage = text_in(found, "local");
  }
  if (member(found, "databases").is_string()) {
    stored.indexed_db = text_in(found, "databases");
  }
  std::vector<std::string> problems;
  for (const json::value& problem : list_in(found, "problems")) {
    problems.emplace_back(problem.as_string());
  }
  return problems;
}

}  // namespace provost::browser
