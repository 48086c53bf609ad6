#include "control/policy/ticket_format.h"

#include <algorithm>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/units.h"

namespace provost {
namespace {

// Room for the longest paths of a workspace and all its mounts.
constexpr std::size_t longest_ticket = 4 * mebibyte;

struct Header {
  std::string algorithm;
  std::string key_id;
  std::string media_type;

  static void describe(auto& self, auto& field) {
    field("alg", self.algorithm, required);
    field("kid", self.key_id);
    field("typ", self.media_type);
  }
};

[[noreturn]] void refuse(const std::string& complaint) {
  throw Error(ErrorKind::invalid, complaint);
}

template <class Part>
Part decode(std::string_view text, const std::string& source) {
  const std::optional<std::string> decoded = from_base64url(text);
  if (!decoded) {
    refuse(source + " is not base64url");
  }
  return from_json_text<Part>(*decoded, source, Keys::strict);
}

std::variant<TicketClaims, TicketRefusal> open_or_throw(std::string_view ticket,
                                                        const std::vector<PublicKey>& keys) {
  if (ticket.size() > longest_ticket || std::ranges::count(ticket, '.') != 2) {
    refuse("it is not a compact JWS of at most " + format_size(longest_ticket));
  }
  const std::size_t first_dot = ticket.find('.');
  const std::string_view signed_part = ticket.substr(0, ticket.rfind('.'));
  const auto header = decode<Header>(ticket.substr(0, first_dot), "its header");
  const PublicKey* key = find_key(keys, header.key_id);
  const std::string signature = from_base64url(ticket.substr(signed_part.size() + 1)).value_or("");
  if (header.algorithm != "EdDSA" || key == nullptr || !key->verifies(signed_part, signature)) {
    return TicketRefusal{TicketFault::bad_signature,
                         "it was altered, or not signed by this daemon's policy service"};
  }
  auto claims = decode<TicketClaims>(signed_part.substr(first_dot + 1), "its payload");
  if (header.media_type != ticket_media_type || claims.version != TicketClaims().version) {
    refuse("it is not a ticket of a version that this daemon knows");
  }
  return claims;
}

}  // namespace

std::string sign_ticket(const TicketClaims& claims, const SigningKey& key) {
  const Header header{"EdDSA", key.public_key().id(), std::string(ticket_media_type)};
  const std::string signed_part =
      to_base64url(to_json_text(header)) + "." + to_base64url(to_json_text(claims));
  return signed_part + "." + to_base64url(key.sign(signed_part));
}

std::variant<TicketClaims, TicketRefusal> open_ticket(std::string_view ticket,
                                                      const std::vector<PublicKey>& keys) {
  try {
    return open_or_throw(ticket, keys);
  } catch (const Error& error) {
    return TicketRefusal{TicketFault::malformed, error.what()};
  }
}

std::string scope_claim(const std::vector<std::string>& grants) {
  std::string claim;
  for (const std::string& grant : grants) {
    claim += claim.empty() ? "" : " ";
    for (const char letter : grant) {
      if (letter == ' ' || letter == '%') {
        claim += "%" + to_hex({&letter, 1});
      } else {
        claim += letter;
      }
    }
  }
  return claim;
}

std::int64_t seconds_since_1970(Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

}  // namespace provost
