// The allowed commands of an Attachment that do not reach Chromium as they came.

#include <algorithm>

#include "base/text.h"
#include "execution/channels/browser/cdp_endpoint/attachment.h"
#include "execution/channels/browser/visit.h"

namespace provost::browser {
namespace {

std::string text_among(const json::object& params, std::string_view name) {
  const json::value* value = params.if_contains(name);
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : std::string();
}

}  // namespace

std::optional<json::object> Attachment::adapt(const Request& request, json::object& params) {
  if (params.contains("targetId")) {
    const std::string target = text_among(params, "targetId");
    if (!discovered_.contains(target) && !is_attached_to(target) &&
        std::ranges::count(browser_.tabs(), target, &Tab::target) == 0) {
      throw CdpDenial("there is no such target among the browser's tabs");
    }
  }
  const std::string& method = request.method;
  return method.starts_with("Page.") || method.starts_with("Emulation.")
             ? adapt_to_frame(request, params)
             : adapt_to_browser(request, params);
}

std::optional<json::object> Attachment::adapt_to_browser(const Request& request,
                                                         json::object& params) {
  const std::string& method = request.method;
  if (method == "Browser.setDownloadBehavior") {
    // Playwright does not start without it. The path is of its own machine.
    wants_downloads_ = params["eventsEnabled"] == true;
    return json::object();
  }
  if (method == "Target.getBrowserContexts") {
    json::object none;
    none["browserContextIds"].emplace_array();
    return none;
  }
  if (method == "Target.detachFromTarget" && !sessions_.contains(text_among(params, "sessionId"))) {
    return json::object();
  }
  if (method == "Target.activateTarget") {
    make_current(text_among(params, "targetId"));
  }
  if (method == "Target.createTarget") {
    params["url"] = text_among(params, "url").empty() ? "about:blank" : text_among(params, "url");
    check_address(params["url"]);
    if (browser_.tabs().size() + opening_tabs_ >= most_tabs) {
      throw CdpDenial("a browser has at most " + count_of(most_tabs, "tab"));
    }
    ++opening_tabs_;
  }
  // What the client takes for the default context is the driver's.
  if (method == "Target.createTarget" || method == "Browser.cancelDownload" ||
      method.starts_with("Storage.")) {
    params["browserContextId"] = browser_.context();
    if (sessions_.at(request.session).kind != TargetKind::holder &&
        method.starts_with("Storage.")) {
      params.erase("browserContextId");
    }
  }
  return std::nullopt;
}

std::optional<json::object> Attachment::adapt_to_frame(const Request& request,
                                                       json::object& params) {
  const std::string& method = request.method;
  Session& session = sessions_.at(request.session);
  const std::string world = text_among(params, "worldName");
  if (method == "Page.createIsolatedWorld") {
    send_events(session.worlds.add_world(world, request.session));
    json::object result;
    result["executionContextId"] = session.worlds.id_of(text_among(params, "frameId"), world);
    return result;
  }
  if (method == "Emulation.setFocusEmulationEnabled") {
    // The driver has it on, and the client's leaving would switch it off.
    return json::object();
  }
  if (method == "Page.addScriptToEvaluateOnNewDocument") {
    params.erase("worldName");
    if (!world.empty()) {
      send_events(session.worlds.add_world(world, request.session));
    }
  } else if (method == "Page.removeScriptToEvaluateOnNewDocument" &&
             session.scripts.erase(text_among(params, "identifier")) == 0) {
    throw CdpDenial("this client has not added that script");
  } else if (method == "Page.navigate") {
    check_address(params["url"]);
  } else if (method == "Page.bringToFront") {
    make_current(session.target);
  }
  has_resized_ = has_resized_ || method.ends_with("DeviceMetricsOverride");
  return std::nullopt;
}

void Attachment::check_address(const json::value& url) const {
  try {
    check_page_address(url.is_string() ? std::string(url.get_string()) : "", has_profile_);
  } catch (const Obstacle& obstacle) {
    throw CdpDenial(obstacle.what());
  }
}

// `result` is null if the command has failed.
void Attachment::note_result(const Request& request, json::value& result) {
  const auto session = sessions_.find(request.session);
  if (request.method == "Target.createTarget") {
    --opening_tabs_;
    make_current(text_in(result, "targetId"));
  } else if (!result.is_object() || session == sessions_.end()) {
    return;
  } else if (request.method == "Page.addScriptToEvaluateOnNewDocument") {
    session->second.scripts.insert(text_in(result, "identifier"));
  } else if (request.method == "Target.getTargets") {
    json::array shown;
    for (const json::value& target : list_in(result, "targetInfos")) {
      if (is_shown(target)) {
        shown.push_back(target);
      }
    }
    result.get_object()["targetInfos"] = std::move(shown);
  }
}

void Attachment::make_current(const std::string& target) {
  for (const TabPointer& tab : browser_.tabs()) {
    if (tab->target == target) {
      browser_.make_current(tab);
    }
  }
}

}  // namespace provost::browser
