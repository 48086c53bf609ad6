#include "execution/channels/http/round_trip.h"

#include <algorithm>
#include <array>

#include "base/http/parser.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr Duration interval_of_asking(50);
constexpr auto connection_fields = names(
    "host", "connection", "content-length", "transfer-encoding", "keep-alive", "te", "trailer",
    "upgrade", "expect", "accept-encoding", "proxy-connection", "proxy-authorization");

}  // namespace

bool is_callers_to_set(const http::Field& field) {
  return std::ranges::count(connection_fields, lower_case(field.name)) == 0;
}

void read_answer(Wire& wire, Leash& leash, bool is_for_head,
                 const std::function<void()>& require_wanted, HttpAnswer& answer) {
  std::unique_ptr<http::Parser> parser = http::Parser::for_reply();
  std::array<char, 16 * kibibyte> buffer;
  while (!parser->is_complete() && !answer.is_cut && !(is_for_head && parser->head())) {
    const std::optional<std::size_t> count = wire.receive(buffer);
    if (!count) {
      require_wanted();
      leash.wait_for(wire.descriptor(), POLLIN, instant_in(interval_of_asking));
      continue;
    }
    *count == 0 ? parser->feed_end() : parser->feed({buffer.data(), *count});
    if (*count == 0 && !parser->is_complete()) {
      throw Error(parser->has_begun() ? "the reply was cut short"
                                      : "the server closed the connection without a reply");
    }
    while (parser->is_complete() && parser->head()->status < 200) {
      const std::string surplus = parser->take_surplus();
      parser = http::Parser::for_reply();
      parser->feed(surplus);
    }
    answer.body += parser->take_body();
    answer.is_cut = answer.body.size() > largest_channel_output;
  }
  answer.body.resize(std::min(answer.body.size(), largest_channel_output));
  answer.head = parser->head();
}

}  // namespace provost
