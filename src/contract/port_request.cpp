#include "contract/port_request.h"

#include "base/numbers.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {

PortRequest parse_port_request(std::string_view text) {
  const auto read = [&](std::string_view digits) {
    const std::uint16_t number = parse_number<std::uint16_t>(digits).value_or(0);
    if (number == 0) {
      refuse_input("cannot publish " + in_backticks(text) +
                   ": write PORT or HOST-PORT:PORT, each from 1 to 65535");
    }
    return number;
  };
  const std::size_t colon = text.find(':');
  if (colon == text.npos) {
    return {read(text)};
  }
  return {read(text.substr(colon + 1)), read(text.substr(0, colon))};
}

}  // namespace provost
