// The findings as one HTML file, which has no script and fetches nothing.
#pragma once

#include <string>
#include <string_view>

#include "insight/evaluation/findings/findings.h"

namespace provost::evaluation {

// Any bytes, as the text of an element or of an attribute in quotes.
std::string as_markup(std::string_view text);

std::string page_of(const Findings& findings);

}  // namespace provost::evaluation
