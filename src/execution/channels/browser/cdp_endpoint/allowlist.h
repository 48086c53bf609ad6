// Which commands of a CDP client reach Chromium, and which of its events reach the client. Whatever
// is not listed does not, so a method that a later Chromium adds is denied.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "execution/channels/browser/members.h"

namespace provost::browser {

// Its text tells the client why.
class CdpDenial : public Error {
 public:
  using Error::Error;
};

// What a session is attached to. A `holder` is the browser or a tab, and has only other targets.
enum class TargetKind : std::uint8_t { holder, frame, worker };

// Throws CdpDenial, and removes the parameters that a client has no say in. Addresses, targets and
// worlds are for the caller to judge.
void screen_command(std::string_view method, json::object& params, TargetKind kind);

// False if the client may not have it. Otherwise it no longer holds a cookie header.
bool screen_event(std::string_view method, json::value& params);

// For the record; empty unless it navigates or is input. What is typed is left out.
std::string detail_of_call(std::string_view method, const json::value& params);

}  // namespace provost::browser
