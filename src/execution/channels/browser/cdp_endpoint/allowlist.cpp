#include "execution/channels/browser/cdp_endpoint/allowlist.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/text.h"
#include "execution/channels/browser/request_log.h"

namespace provost::browser {
namespace {

// The words have a space between them.
struct WordList {
  std::string_view name;
  std::string_view words;

  bool has(std::string_view word) const {
    for (std::string_view rest = words; !rest.empty();) {
      const std::string_view first = rest.substr(0, rest.find(' '));
      if (first == word) {
        return true;
      }
      rest.remove_prefix(std::min(first.size() + 1, rest.size()));
    }
    return false;
  }
};

constexpr auto methods_for_all = std::to_array<WordList>({
    {"Browser",
     "getVersion getWindowForTarget getWindowBounds setWindowBounds setContentsSize "
     "setDownloadBehavior cancelDownload"},
    {"Target",
     "setAutoAttach setDiscoverTargets getTargets getTargetInfo getBrowserContexts createTarget "
     "closeTarget activateTarget attachToTarget attachToBrowserTarget detachFromTarget"},
    {"Storage", "setCookies clearCookies"},
    {"Runtime", "runIfWaitingForDebugger"},
});

constexpr auto methods_for_scripts = std::to_array<WordList>({
    {"Runtime",
     "enable evaluate callFunctionOn awaitPromise getProperties releaseObject releaseObjectGroup "
     "addBinding removeBinding discardConsoleEntries"},
    {"Network",
     "enable disable getResponseBody getRequestPostData setCacheDisabled setBypassServiceWorker "
     "setExtraHTTPHeaders setUserAgentOverride emulateNetworkConditions "
     "emulateNetworkConditionsByRule overrideNetworkState clearBrowserCache clearBrowserCookies "
     "setCookie setCookies deleteCookies"},
    {"Fetch", "enable disable continueRequest continueWithAuth failRequest"},
    {"Log", "enable disable clear"},
    {"Inspector", "enable"},
    {"HeapProfiler", "collectGarbage"},
});

constexpr auto methods_for_frames = std::to_array<WordList>({
    {"Page",
     "enable getFrameTree getLayoutMetrics getNavigationHistory navigate navigateToHistoryEntry "
     "reload stopLoading close bringToFront captureScreenshot printToPDF startScreencast "
     "stopScreencast screencastFrameAck handleJavaScriptDialog setLifecycleEventsEnabled "
     "setInterceptFileChooserDialog setFontFamilies createIsolatedWorld "
     "addScriptToEvaluateOnNewDocument removeScriptToEvaluateOnNewDocument"},
    {"DOM",
     "enable disable getDocument describeNode resolveNode requestNode querySelector "
     "querySelectorAll getAttributes getOuterHTML getBoxModel getContentQuads getFrameOwner "
     "getNodeForLocation scrollIntoViewIfNeeded focus"},
    {"DOMSnapshot", "captureSnapshot"},
    {"Accessibility", "enable disable getFullAXTree getPartialAXTree queryAXTree"},
    {"Input",
     "dispatchMouseEvent dispatchKeyEvent dispatchTouchEvent dispatchDragEvent insertText "
     "setInterceptDrags"},
    {"Emulation",
     "setDeviceMetricsOverride clearDeviceMetricsOverride setDefaultBackgroundColorOverride "
     "setEmulatedMedia setFocusEmulationEnabled setGeolocationOverride setLocaleOverride "
     "setTimezoneOverride setTouchEmulationEnabled setUserAgentOverride"},
    {"Performance", "enable disable getMetrics"},
    // It sends no event that is passed on, and Puppeteer does not start without it.
    {"Audits", "enable"},
    {"Security", "setIgnoreCertificateErrors"},
    {"IO", "read close"},
});

// Of these methods, any other parameter is removed.
constexpr auto kept_parameters = std::to_array<WordList>({
    {"Runtime.evaluate",
     "expression objectGroup silent contextId uniqueContextId returnByValue generatePreview "
     "userGesture awaitPromise replMode serializationOptions"},
    {"Runtime.callFunctionOn",
     "functionDeclaration objectId arguments objectGroup silent executionContextId "
     "uniqueContextId returnByValue generatePreview userGesture awaitPromise serializationOptions"},
    {"Runtime.addBinding", "name"},
    {"DOM.resolveNode", "nodeId backendNodeId objectGroup"},
    {"Page.navigate", "url referrer referrerPolicy frameId"},
    {"Page.reload", "ignoreCache loaderId"},
    {"Page.addScriptToEvaluateOnNewDocument", "source worldName runImmediately"},
    {"Target.createTarget", "url background"},
    {"Fetch.continueRequest", "requestId postData headers interceptResponse"},
    // With a native code, a key would also reach the browser's own shortcuts.
    {"Input.dispatchKeyEvent",
     "type modifiers timestamp text unmodifiedText keyIdentifier code key windowsVirtualKeyCode "
     "autoRepeat isKeypad location commands"},
});

constexpr auto passed_events = std::to_array<WordList>({
    {"Target",
     "attachedToTarget detachedFromTarget targetCreated targetDestroyed targetInfoChanged "
     "targetCrashed"},
    {"Browser", "downloadWillBegin downloadProgress"},
    {"Page",
     "frameAttached frameDetached frameNavigated frameRequestedNavigation frameStartedLoading "
     "frameStartedNavigating frameStoppedLoading frameResized frameSubtreeWillBeDetached "
     "navigatedWithinDocument documentOpened lifecycleEvent domContentEventFired loadEventFired "
     "javascriptDialogOpening javascriptDialogClosed fileChooserOpened windowOpen screencastFrame"},
    {"Runtime",
     "executionContextCreated executionContextDestroyed executionContextsCleared consoleAPICalled "
     "exceptionThrown exceptionRevoked bindingCalled"},
    {"Network",
     "requestWillBeSent responseReceived dataReceived loadingFinished loadingFailed "
     "requestServedFromCache eventSourceMessageReceived webSocketCreated webSocketClosed "
     "webSocketWillSendHandshakeRequest webSocketHandshakeResponseReceived webSocketFrameSent "
     "webSocketFrameReceived webSocketFrameError"},
    {"Fetch", "requestPaused authRequired"},
    {"DOM", "documentUpdated setChildNodes"},
    {"Input", "dragIntercepted"},
    {"Log", "entryAdded"},
    {"Performance", "metrics"},
    {"Inspector", "detached targetCrashed targetReloadedAfterCrash workerScriptLoaded"},
});

// These only explain. The words are methods or whole domains.
constexpr auto denial_reasons = std::to_array<WordList>({
    {"cookies are not handed out",
     "Network.getCookies Network.getAllCookies Storage.getCookies Page.getCookies"},
    {"it could show cookies",
     "Tracing HeapProfiler Memory Debugger CacheStorage ServiceWorker Network.loadNetworkResource "
     "Network.setRequestInterception Runtime.queryObjects"},
    {"the browser is shared; disconnect, or destroy the environment",
     "Browser.close Browser.crash Page.crash"},
    {"the browser has one context; in Playwright it is browser.contexts()[0]",
     "Target.createBrowserContext Target.disposeBrowserContext"},
    {"a client names no files of the environment; give their content",
     "DOM.setFileInputFiles DOM.getFileInfo"},
    {"downloads become artifacts", "Page.setDownloadBehavior"},
    {"responses are evidence, so a client may not make them up",
     "Fetch.fulfillRequest Fetch.continueResponse"},
    {"it would lead past this endpoint's rules",
     "Target.exposeDevToolsProtocol Target.sendMessageToTarget Target.openDevTools"},
    {"it would undo a protection",
     "Page.disable Runtime.disable Page.setBypassCSP Emulation.setDocumentCookieDisabled "
     "Emulation.setScriptExecutionDisabled Browser.grantPermissions Browser.setPermission"},
});

std::string_view domain_of(std::string_view method) {
  return method.substr(0, method.find('.'));
}

bool is_listed(std::span<const WordList> domains, std::string_view method) {
  const auto domain = std::ranges::find(domains, domain_of(method), &WordList::name);
  return domain != domains.end() && method.size() > domain->name.size() &&
         domain->has(method.substr(domain->name.size() + 1));
}

[[noreturn]] void deny_unlisted(std::string_view method) {
  const auto reason = std::ranges::find_if(denial_reasons, [&](const WordList& some) {
    return some.has(method) || some.has(domain_of(method));
  });
  throw CdpDenial(std::string(reason != denial_reasons.end()
                                  ? reason->name
                                  : "it is not among the methods that are allowed on this target"));
}

bool is_cookie_header(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower == "cookie" || lower == "set-cookie";
}

// Headers are an object in some places, and a list of names and values in others.
void refuse_routing_headers(const json::value& headers) {
  const auto refuse = [](std::string_view name) {
    if (lower_case(trim(name)) == "host" || name.starts_with(':')) {
      throw CdpDenial("another host could get this one's cookies");
    }
  };
  if (const json::object* members = headers.if_object()) {
    for (const json::key_value_pair& header : *members) {
      refuse(header.key());
    }
  } else if (const json::array* items = headers.if_array()) {
    for (const json::value& header : *items) {
      refuse(text_in(header, "name"));
    }
  }
}

// Chromium may open what is dropped on a page.
void refuse_dragged_files(const json::value& data) {
  const auto is_local = [](const json::value& item) {
    const std::string text = lower_case(text_in(item, "data"));
    const auto is_web = [](std::string_view line) {
      return line.starts_with("http://") || line.starts_with("https://");
    };
    return lower_case(text_in(item, "mimeType")) == "text/uri-list" &&
           !std::ranges::all_of(split(text, '\n'), is_web);
  };
  if (!list_in(data, "files").empty() || std::ranges::any_of(list_in(data, "items"), is_local)) {
    throw CdpDenial("only text and addresses of the web can be dragged");
  }
}

void judge_parameters(std::string_view method, const json::value& params) {
  if (method == "Fetch.continueRequest" &&
      !(member(params, "url").is_null() && member(params, "method").is_null())) {
    throw CdpDenial("another address or method could send the request's cookies elsewhere");
  }
  if (method == "Fetch.continueRequest" || method == "Network.setExtraHTTPHeaders") {
    refuse_routing_headers(member(params, "headers"));
  } else if (method == "Input.dispatchDragEvent") {
    refuse_dragged_files(member(params, "data"));
  } else if (method == "Security.setIgnoreCertificateErrors" && member(params, "ignore") != false) {
    throw CdpDenial("certificates are always verified; see `network.ca_files`");
  } else if ((method == "Target.setAutoAttach" || method == "Target.attachToTarget") &&
             !flag_in(params, "flatten")) {
    throw CdpDenial("sessions need `flatten: true`");
  } else if (method == "Browser.setDownloadBehavior" && text_in(params, "behavior") == "deny") {
    throw CdpDenial("downloads become artifacts");
  } else if (method == "Runtime.addBinding") {
    // It is put into every world, where it could replace something that the driver uses.
    const std::string name = text_in(params, "name");
    if (!name.starts_with("__") && !name.starts_with("puppeteer_")) {
      throw CdpDenial("the name of a binding must start with `__` or `puppeteer_`");
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
void remove_cookie_headers(json::value& value) {
  if (json::array* items = value.if_array()) {
    const auto is_cookie = [](const json::value& item) {
      return is_cookie_header(text_in(item, "name"));
    };
    items->erase(std::remove_if(items->begin(), items->end(), is_cookie), items->end());
  }
  json::object* members = value.if_object();
  if (members == nullptr) {
    return;
  }
  json::object kept;
  for (json::key_value_pair& entry : *members) {
    const std::string_view key = entry.key();
    if (key == "hasExtraInfo" || key == "redirectHasExtraInfo") {
      // A client would wait for those events.
      kept[key] = false;
    } else if (!is_cookie_header(key) && key != "headersText" && key != "requestHeadersText") {
      remove_cookie_headers(entry.value());
      kept[key] = std::move(entry.value());
    }
  }
  *members = std::move(kept);
}

}  // namespace

void screen_command(std::string_view method, json::object& params, TargetKind kind) {
  if (!is_listed(methods_for_all, method) &&
      !(kind != TargetKind::holder && is_listed(methods_for_scripts, method)) &&
      !(kind == TargetKind::frame && is_listed(methods_for_frames, method))) {
    deny_unlisted(method);
  }
  json::value given(std::exchange(params, {}));
  judge_parameters(method, given);
  const auto* kept = std::ranges::find(kept_parameters, method, &WordList::name);
  for (json::key_value_pair& entry : given.get_object()) {
    if (kept == kept_parameters.end() || kept->has(entry.key())) {
      params[entry.key()] = std::move(entry.value());
    }
  }
}

bool screen_event(std::string_view method, json::value& params) {
  if (!is_listed(passed_events, method) || !params.is_object()) {
    return false;
  }
  if (method.starts_with("Network.") || method.starts_with("Fetch.")) {
    remove_cookie_headers(params);
  }
  params.get_object().erase("filePath");
  return true;
}

std::string detail_of_call(std::string_view method, const json::value& params) {
  const std::string type = text_in(params, "type");
  if (method == "Page.navigate" || method == "Target.createTarget") {
    return without_query_values(text_in(params, "url"));
  }
  if (method == "Page.reload" || method == "Page.navigateToHistoryEntry") {
    return "in its tab";
  }
  if (type == "mousePressed" || type == "mouseWheel" || type == "drop") {
    return fmt::format("{} at {:.0f},{:.0f}", type, number_in(params, "x"), number_in(params, "y"));
  }
  if (method == "Input.insertText") {
    return count_of(text_in(params, "text").size(), "byte");
  }
  // A key with a name, as Enter has, spells nothing.
  std::string key = text_in(params, "key");
  if ((type == "keyDown" || type == "rawKeyDown") && key.size() > 1 && key[0] >= 'A' &&
      key[0] <= 'Z') {
    return key;
  }
  if (method == "Page.handleJavaScriptDialog") {
    return flag_in(params, "accept") ? "accept" : "dismiss";
  }
  return type == "touchStart" ? type : "";
}

}  // namespace provost::browser
