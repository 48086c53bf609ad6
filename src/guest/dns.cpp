#include "guest/dns.h"

#include <netinet/in.h>

#include <algorithm>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_label = 63;
constexpr std::size_t longest_encoded_name = 255;
constexpr std::size_t options_record_size = 11;

constexpr unsigned is_reply = 0x8000;
constexpr unsigned opcode_bits = 0x7800;
constexpr unsigned is_authoritative = 0x0400;
constexpr unsigned wants_recursion = 0x0100;
constexpr unsigned offers_recursion = 0x0080;

constexpr unsigned address_type = 1;
constexpr unsigned options_type = 41;
constexpr unsigned internet_class = 1;
constexpr unsigned seconds_to_live = 300;
constexpr unsigned largest_datagram = 1232;

enum class ReplyCode : std::uint8_t {
  no_error = 0,
  format_error = 1,
  server_failure = 2,
  no_such_name = 3,
  not_implemented = 4,
  bad_version = 16,
};

struct Question {
  std::string_view bytes;  // as sent: clients compare the reply's copy, some even its case
  std::string name;        // in lower case; empty if no host can have it
  bool wants_address = false;
  std::optional<std::uint8_t> edns_version;
};

struct Answer {
  ReplyCode code = ReplyCode::no_error;
  std::optional<std::uint32_t> address;
};

unsigned number_at(std::string_view bytes, std::size_t at) {
  return static_cast<std::uint8_t>(bytes[at]) << 8 | static_cast<std::uint8_t>(bytes[at + 1]);
}

void append_numbers(std::string& bytes, std::initializer_list<unsigned> numbers) {
  for (const unsigned number : numbers) {
    bytes += static_cast<char>(number >> 8);
    bytes += static_cast<char>(number);
  }
}

bool has_only(std::string_view text, std::string_view allowed) {
  return text.find_first_not_of(allowed) == std::string_view::npos;
}

// Empty if no host can have it. With a number as its last label it could pass for an address.
std::string host_name_of(const std::vector<std::string>& labels) {
  const auto is_valid = [](const std::string& label) {
    return has_only(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
  };
  const bool is_possible = !labels.empty() && std::ranges::all_of(labels, is_valid) &&
                           !has_only(labels.back(), "0123456789");
  return is_possible ? join(labels, ".") : "";
}

// Nothing if it is malformed. The first name of a message has nothing to be compressed against.
std::optional<Question> read_question(std::string_view query) {
  const std::string_view body = query.substr(header_size);
  std::vector<std::string> labels;
  std::size_t at = 0;
  while (at < std::min(body.size(), longest_encoded_name) && body[at] != 0) {
    const std::size_t size = static_cast<std::uint8_t>(body[at]);
    if (size > longest_label) {
      return std::nullopt;
    }
    labels.push_back(lower_case(body.substr(at + 1, size)));
    at += 1 + size;
  }
  const std::size_t end = at + 5;
  if (number_at(query, 4) != 1 || at >= longest_encoded_name || end > body.size()) {
    return std::nullopt;
  }
  Question question{.bytes = body.substr(0, end),
                    .name = host_name_of(labels),
                    .wants_address = number_at(body, at + 1) == address_type &&
                                     number_at(body, at + 3) == internet_class};
  const std::string_view extra = body.substr(end);
  if (number_at(query, 10) > 0 && extra.size() >= options_record_size && extra[0] == 0 &&
      number_at(extra, 1) == options_type) {
    question.edns_version = extra[6];
  }
  return question;
}

Answer look_up(const Question& question, MadeUpAddresses& addresses) {
  const auto is_in = [name = "." + question.name](std::string_view zone) {
    return name.ends_with(zone);
  };
  if (question.edns_version.value_or(0) != 0) {
    return {ReplyCode::bad_version};
  }
  if (question.name.empty() || is_in(".invalid") || is_in(".in-addr.arpa") || is_in(".ip6.arpa")) {
    return {ReplyCode::no_such_name};
  }
  if (!question.wants_address) {
    return {};
  }
  if (is_in(".localhost")) {
    return {.address = INADDR_LOOPBACK};
  }
  const std::optional<std::uint32_t> address = addresses.address_for(question.name);
  return {address ? ReplyCode::no_error : ReplyCode::server_failure, address};
}

std::string write_reply(std::string_view query, const Question& question, const Answer& answer) {
  const auto code = static_cast<unsigned>(answer.code);
  const unsigned flags = (number_at(query, 2) & (opcode_bits | wants_recursion)) | is_reply |
                         is_authoritative | offers_recursion | (code & 0xF);
  std::string reply;
  append_numbers(reply, {number_at(query, 0), flags, question.bytes.empty() ? 0U : 1U,
                         answer.address ? 1U : 0U, 0, question.edns_version ? 1U : 0U});
  reply += question.bytes;
  if (answer.address) {
    constexpr unsigned name_of_question = 0xC000 | header_size;
    append_numbers(reply, {name_of_question, address_type, internet_class, 0, seconds_to_live,
                           sizeof *answer.address, *answer.address >> 16, *answer.address});
  }
  if (question.edns_version) {
    // The root's name, then the code's upper bits and version 0 where other records have a time.
    reply += '\0';
    append_numbers(reply, {options_type, largest_datagram, code >> 4 << 8, 0, 0});
  }
  return reply;
}

}  // namespace

std::optional<std::string> answer_dns_query(std::string_view query, MadeUpAddresses& addresses) {
  if (query.size() < header_size || (number_at(query, 2) & is_reply) != 0) {
    return std::nullopt;
  }
  if ((number_at(query, 2) & opcode_bits) != 0) {
    return write_reply(query, {}, {ReplyCode::not_implemented});
  }
  const std::optional<Question> question = read_question(query);
  return question ? write_reply(query, *question, look_up(*question, addresses))
                  : write_reply(query, {}, {ReplyCode::format_error});
}

}  // namespace provost
