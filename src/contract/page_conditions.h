// What a `page` check asks of a page. All that is given must hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "contract/browser_action.h"

namespace provost {

struct ElementCondition {
  Locator element;
  std::optional<std::uint64_t> count;  // of those that are shown; absent: at least one
  std::optional<std::string> value;
  std::optional<bool> checked;
  std::optional<bool> enabled;
  std::string target;  // the id of the resource that it acts on

  static void describe(auto& self, auto& field) {
    Locator::describe(self.element, field);
    field("count", self.count);
    field("value", self.value);
    field("checked", self.checked);
    field("enabled", self.enabled);
    field("target", self.target);
  }
};

// One of the requests that the action caused, or that `visit` did.
struct ResponseCondition {
  std::string method;
  std::string url;            // as for the page
  std::optional<int> status;  // absent: any of 200 to 399

  static void describe(auto& self, auto& field) {
    field("method", self.method);
    field("url", self.url, required);
    field("status", self.status);
  }
};

struct PageConditions {
  std::string visit;  // is loaded afresh, in a tab of its own; empty: the action's tab as it is
  std::string url;    // the whole address, or a path; `*` stands for any text
  std::string title;
  std::optional<std::string> text;
  std::optional<std::string> not_text;
  std::optional<ElementCondition> element;
  std::optional<ResponseCondition> response;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("visit", self.visit);
    field("url", self.url);
    field("title", self.title);
    field("text", self.text);
    field("not_text", self.not_text);
    field("element", self.element);
    field("response", self.response);
  }
};

}  // namespace provost
