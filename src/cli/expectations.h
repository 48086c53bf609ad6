// The flags that declare checks without a command: --expect, and its short forms for a page.
#pragma once

#include <span>
#include <vector>

#include "contract/check.h"

namespace provost::cli {

struct Setting;

struct Expectations {
  // A page check has each kind of condition once, so a repeated flag begins another.
  std::vector<PageConditions> pages;
  PageCheck shared;  // where and when all of those look

  bool serves() const { return !shared.site.command.empty(); }
  // `site` has the options of a command check. Throws `invalid`.
  std::vector<PageCheck> page_checks(const CommandCheck& site) const;
};

std::span<const Setting> expectation_settings();

}  // namespace provost::cli
