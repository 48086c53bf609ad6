// How a RequestGuard puts secrets and added headers into a request that it has allowed.

#include <algorithm>

#include "base/text.h"
#include "execution/gateway/body_fields.h"
#include "execution/gateway/injection.h"
#include "execution/gateway/request_guard.h"

namespace provost {
namespace {

const std::string& name_of_secret(const BoundCredential& bound) {
  return bound.credential->record().name;
}

auto sending_secret(const BoundCredential& bound, const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(),
                "the secret " + name_of_secret(bound) + " cannot be sent: " + error.what());
  }
}

void note_sent(NetworkEvent& event, const std::string& name) {
  if (std::ranges::count(event.secrets, name) == 0) {
    event.secrets.push_back(name);
  }
}

void note_not_sent(NetworkEvent& event, const std::string& name, const std::string& why_not) {
  event.reason = "the secret " + name + " was not put in: " + why_not;
}

std::string why_it_has_no_place(const BoundCredential& bound, const HttpRequest& request) {
  if (!bound.goes_in_bodies() || request.body.find(bound.placeholder) == std::string::npos) {
    return "its placeholder is in none of its own headers and query keys; set it with --header or "
           "--query";
  }
  if (!request.has_whole_body) {
    return "the body is over " + format_size(largest_gathered_body);
  }
  return std::string("its placeholder is not the whole value of ") +
         (bound.is_for_passwords ? "a field that is named like a password"
                                 : "one of its own fields") +
         "; set it with --field";
}

}  // namespace

// Also on the way to other hosts, so that a placeholder which goes astray is on record.
bool RequestGuard::wants_body(const http::Fields& fields) {
  const std::shared_ptr<const Holdings> held = warrant_.holdings();
  return std::ranges::any_of(held->credentials, &BoundCredential::goes_in_bodies) &&
         body_format_of(fields).has_value();
}

void RequestGuard::swap_placeholders(const Holdings& held, HttpRequest& request,
                                     NetworkEvent& event) const {
  std::map<std::string, std::string> left_out;
  for (const BoundCredential& bound : held.credentials) {
    if (bound.placeholder.empty() || !has_placeholder(request, bound.placeholder)) {
      continue;
    }
    std::string why_not = sending_secret(bound, [&] { return offer(bound, request); });
    if (why_not.empty()) {
      note_sent(event, name_of_secret(bound));
    } else {
      left_out[name_of_secret(bound)] = std::move(why_not);
    }
  }
  for (const auto& [name, why_not] : left_out) {
    if (std::ranges::count(event.secrets, name) == 0) {
      note_not_sent(event, name, why_not);
    }
  }
  for (const BoundCredential& bound : held.credentials) {
    if (event.reason.empty() && bound.goes_in_bodies() &&
        request.body.find(bound.placeholder) != std::string::npos) {
      event.reason = "the secret " + name_of_secret(bound) +
                     " was put in only in its own places; elsewhere the body has its placeholder";
    }
  }
}

// Returns why the placeholder stays, if it does.
std::string RequestGuard::offer(const BoundCredential& bound, HttpRequest& request) const {
  if (std::string objection = object_to_sending(bound, request); !objection.empty()) {
    return objection;
  }
  const Secret value = value_of(bound);
  const auto is_own_field = [&](const std::string& name) {
    return bound.is_for_passwords ? is_named_like_password(name)
                                  : std::ranges::count(bound.binding.fields, name) > 0;
  };
  const bool is_in_body =
      bound.goes_in_bodies() && inject_into_body(request, bound.placeholder, is_own_field, value);
  if (!inject(request, bound.placeholder, bound.binding, value) && !is_in_body) {
    return why_it_has_no_place(bound, request);
  }
  // The redactor does not look for so short a value within longer base64.
  constexpr std::size_t shortest_found = 12;
  if (value.reveal().size() < shortest_found) {
    for (std::string& form : basic_forms_of(request, value)) {
      warrant_.mask_also({name_of_secret(bound), std::move(form)});
    }
  }
  return "";
}

Secret RequestGuard::value_of(const BoundCredential& bound) const {
  std::optional<Secret> value = bound.credential->value();
  if (!value || warrant_.allowance.is_over()) {
    throw Error(ErrorKind::forbidden, "it has expired, or has been removed or set anew");
  }
  return std::move(*value);
}

std::span<const OpenHeader> RequestGuard::added_headers(const Holdings& held) const {
  const OpenHeaders* added = is_tls_ ? held.headers_for(host_, port_) : nullptr;
  return added == nullptr ? std::span<const OpenHeader>() : std::span(added->headers);
}

// A header is left out if one of its secrets may not go there.
void RequestGuard::set_headers(const Holdings& held, HttpRequest& request,
                               NetworkEvent& event) const {
  for (const OpenHeader& header : added_headers(held)) {
    std::string text;
    std::vector<std::string> secrets;
    const auto append = [&](const HeaderPart& part) {
      text += part.text;
      std::string why_not;
      for (const BoundCredential& bound : held.credentials) {
        if (name_of_secret(bound) != part.secret) {
          continue;
        }
        why_not = bound.binding.has_header(header.name)
                      ? object_to_sending(bound, request)
                      : header.name + " is none of its own headers";
        if (why_not.empty()) {
          sending_secret(bound, [&] {
            const Secret value = value_of(bound);
            validate_header_text(value.reveal(), header.name);
            text += value.reveal();
          });
          secrets.push_back(part.secret);
          return true;
        }
      }
      if (!part.secret.empty()) {
        note_not_sent(event, part.secret, why_not);
      }
      return part.secret.empty();
    };
    remove_header(request.fields, header.name);
    if (std::ranges::all_of(header.value, append)) {
      request.fields.push_back({header.name, std::string(trim(text))});
      std::ranges::for_each(secrets, [&](const std::string& name) { note_sent(event, name); });
    }
  }
}

}  // namespace provost
