#include "control/capabilities/request_reader.h"

#include <algorithm>
#include <cctype>

#include "base/codec.h"
#include "base/text.h"
#include "contract/network_rule.h"
#include "contract/validation.h"
#include "control/capabilities/filling.h"

namespace provost {
namespace {

constexpr auto framing_headers =
    names("host", "content-length", "transfer-encoding", "connection", "upgrade", "expect");

void validate_header_name(std::string_view name) {
  const auto is_part = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (name.empty() || !std::ranges::all_of(name, is_part)) {
    refuse_input(in_backticks(name) + " is no name of a header");
  }
  if (std::ranges::count(framing_headers, lower_case(name)) > 0) {
    refuse_input("Provost sets the header " + in_backticks(name) + " itself");
  }
}

void validate_web(const auto& call) {
  for (const auto& [name, value] : call.headers) {
    validate_header_name(name);
  }
  const std::size_t host = call.url.find("://") + 3;
  if (call.url.find('@', host) < call.url.find('/', host)) {
    refuse_input("a URL holds no credentials; name a `secret`");
  }
  const std::string& header = call.secret.header;
  if (header.empty()) {
    return;
  }
  const std::size_t colon = header.find(':');
  if (call.secret.name.empty() || colon == std::string::npos ||
      header.find("{secret}", colon) == std::string::npos) {
    refuse_input("`secret_header` goes with `secret`, and reads like 'X-Api-Key: {secret}'");
  }
  validate_header_name(header.substr(0, colon));
}

void validate_request(const HttpCall& call) {
  validate_web(call);
  if (call.method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") != std::string::npos ||
      call.method == "CONNECT") {
    refuse_input("`method` is a word in capitals, such as POST");
  }
  if ((call.json.empty() ? 0 : 1) + (call.form.empty() ? 0 : 1) + (call.body ? 1 : 0) > 1) {
    refuse_input("give only one of `json`, `form` and `body`");
  }
  if (call.body && !sole_placeholder(*call.body) &&
      std::ranges::any_of(pieces_of(*call.body), &TextPiece::is_placeholder)) {
    refuse_input("in `body` a value could not be kept apart from the text; use `json` or `form`");
  }
}

void validate_request(const McpCall& call) {
  validate_web(call);
}

void validate_request(const SqlCall& call) {
  if (sole_placeholder(trim(call.statement))) {
    refuse_input(
        "a placeholder is a value; for SQL that the caller writes, give the route a "
        "`statement_argument`");
  }
}

void validate_program(const std::vector<std::string>& command) {
  if (command.empty() || std::ranges::any_of(pieces_of(command[0]), &TextPiece::is_placeholder)) {
    refuse_input("`command` must start with a fixed program");
  }
  // The word after a shell's -c is code, however it is quoted on the way.
  for (std::size_t index = 2; index < command.size(); ++index) {
    const std::string& option = command[index - 1];
    if (command[index - 2].ends_with("sh") && option.starts_with('-') && option.ends_with('c') &&
        std::ranges::any_of(pieces_of(command[index]), &TextPiece::is_placeholder)) {
      refuse_input(
          "a value in a script would be code; pass it after the script, as in "
          "[sh, -c, 'echo \"$1\"', sh, '{name}']");
    }
  }
}

void validate_request(const SshCall& call) {
  validate_program(call.command);
}

void validate_request(const ShellCall& call) {
  validate_program(call.command);
  call.grants.validate();
  if (!call.grants.exposed_secrets.empty()) {
    refuse_input("a route cannot expose a secret's value");
  }
}

void validate_request(const HumanCall& call) {
  validate_text(call.instructions, 4 * kibibyte, "the instructions");
}

template <class Call>
ChannelRequest read_call(const Node& node, std::span<const std::string_view> other_keys) {
  Call call;
  codec::FieldNames known;
  Call::describe(call, known);
  for (const std::string_view key : other_keys) {
    known.add(key, false);
  }
  known.refuse_others(node);
  codec::FieldReader reader(node);
  Call::describe(call, reader);
  ChannelRequest request = call;
  placing_errors(node, [&] {
    validate_request(call);
    std::ranges::for_each(secrets_of(request), validate_secret_name);
    // Its complaint about a placeholder in a host says more than that about a bad URL.
    filled(request, Variables::for_trial([](const std::string&) {}));
    if (const auto server = server_of(request); server && !Host::parse(server->host)) {
      refuse_input(in_backticks(server->host) + " is no name of a host");
    }
  });
  return request;
}

}  // namespace

void placing_errors(const Node& node, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    node.refuse(error.what());
  }
}

ChannelRequest read_request(ChannelKind channel, const Node& node,
                            std::span<const std::string_view> other_keys) {
  switch (channel) {
    case ChannelKind::http:
      return read_call<HttpCall>(node, other_keys);
    case ChannelKind::sql:
      return read_call<SqlCall>(node, other_keys);
    case ChannelKind::mcp:
      return read_call<McpCall>(node, other_keys);
    case ChannelKind::ssh:
      return read_call<SshCall>(node, other_keys);
    case ChannelKind::shell:
      return read_call<ShellCall>(node, other_keys);
    case ChannelKind::human:
      return read_call<HumanCall>(node, other_keys);
    default:
      return {};
  }
}

ChannelRequest read_query(const Node& node, std::span<const std::string_view> other_keys) {
  for (const auto& [key, channel] :
       {std::pair{"database", ChannelKind::sql}, std::pair{"host", ChannelKind::ssh},
        std::pair{"tool", ChannelKind::mcp}}) {
    if (node.find(key)) {
      return read_request(channel, node, other_keys);
    }
  }
  return read_request(ChannelKind::http, node, other_keys);
}

}  // namespace provost
