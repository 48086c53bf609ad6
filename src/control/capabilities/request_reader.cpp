#include "control/capabilities/request_reader.h"

#include <algorithm>
#include <cctype>

#include "base/codec.h"
#include "base/text.h"
#include "contract/network_rule.h"
#include "contract/validation.h"
#include "control/capabilities/filling.h"
#include "control/capabilities/screen_requests.h"

namespace provost {
namespace {

constexpr auto framing_headers = names(
    "host", "content-length", "transfer-encoding", "connection", "upgrade", "expect", "keep-alive",
    "te", "trailer", "accept-encoding", "proxy-connection", "proxy-authorization");

struct Interpreter {
  std::string_view name;     // without a version
  std::string_view letters;  // of the options that take code
  bool runs_files = true;
};
constexpr std::array<Interpreter, 19> interpreters{{{"sh", "c"},
                                                    {"bash", "c"},
                                                    {"dash", "c"},
                                                    {"ash", "c"},
                                                    {"ksh", "c"},
                                                    {"zsh", "c"},
                                                    {"fish", "c"},
                                                    {"su", "c", false},
                                                    {"python", "c"},
                                                    {"psql", "c", false},
                                                    {"perl", "eE"},
                                                    {"ruby", "e"},
                                                    {"node", "ep"},
                                                    {"php", "r"},
                                                    {"lua", "e"},
                                                    {"mysql", "e", false},
                                                    {"mariadb", "e", false},
                                                    {"pwsh", "c"},
                                                    {"Rscript", "e"}}};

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
  if (call.method.empty() && (!call.json.empty() || !call.form.empty() || call.body)) {
    refuse_input("a request with a body needs a `method`, such as POST");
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

bool has_placeholder(const std::string& word) {
  return std::ranges::any_of(pieces_of(word), &TextPiece::is_placeholder);
}

bool takes_code(const Interpreter& interpreter, std::string_view word) {
  if (word.starts_with("--")) {
    return std::ranges::count(names("--eval", "--print", "--command", "--execute"),
                              word.substr(0, word.find('='))) > 0;
  }
  return word.starts_with('-') &&
         word.substr(0, word.find('{')).find_first_of(interpreter.letters) != std::string::npos;
}

// A script is code, however it is quoted on the way.
bool has_value_in_script(const Interpreter& interpreter, std::span<const std::string> words) {
  bool is_script_next = false;
  for (const std::string& word : words) {
    // What follows a script's file is that script's business.
    if (interpreter.runs_files && !is_script_next && !word.starts_with('-') &&
        word.find_first_of("./") != std::string::npos) {
      return false;
    }
    const bool announces = takes_code(interpreter, word);
    if ((is_script_next || announces) && has_placeholder(word)) {
      return true;
    }
    is_script_next =
        announces ? word.find('=') == std::string::npos : is_script_next && word.starts_with('-');
  }
  return false;
}

void validate_program(std::span<const std::string> command) {
  if (command.empty() || has_placeholder(command[0])) {
    refuse_input("`command` must start with a fixed program");
  }
  for (std::size_t index = 0; index < command.size(); ++index) {
    std::string_view name = command[index];
    name.remove_prefix(name.rfind('/') + 1);
    name = name.substr(0, name.find_last_not_of("0123456789.") + 1);
    const auto* interpreter = std::ranges::find(interpreters, name, &Interpreter::name);
    if (interpreter != interpreters.end() &&
        has_value_in_script(*interpreter, command.subspan(index + 1))) {
      refuse_input(
          "a value in a script would be code; pass it after the script, as in "
          "[sh, -c, 'echo \"$1\"', sh, '{name}']");
    }
  }
}

void validate_request(const SshCall& call) {
  validate_program(call.command);
}

void validate_route_grants(const Grants& grants) {
  grants.validate();
  if (!grants.exposed_secrets.empty()) {
    refuse_input("a route cannot expose a secret's value");
  }
}

void validate_request(const ShellCall& call) {
  validate_program(call.command);
  validate_route_grants(call.grants);
}

void validate_request(const BrowserCall& call) {
  validate_route_grants(call.grants);
}

void validate_request(const DesktopCall& call) {
  validate_program(call.command);
  validate_route_grants(call.grants);
  validate_steps(call);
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
    case ChannelKind::browser:
    case ChannelKind::visual: {
      ChannelRequest request = read_call<BrowserCall>(node, other_keys);
      placing_errors(node, [&] { validate_steps(std::get<BrowserCall>(request), channel); });
      return request;
    }
    case ChannelKind::desktop:
      return read_call<DesktopCall>(node, other_keys);
    case ChannelKind::human:
      return read_call<HumanCall>(node, other_keys);
  }
  return {};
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
