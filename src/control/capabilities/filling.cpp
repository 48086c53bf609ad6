#include "control/capabilities/filling.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "contract/proposal.h"
#include "contract/validation.h"
#include "control/capabilities/screen_requests.h"

namespace provost {
namespace {

using Pairs = std::map<std::string, std::string>;

void fill_pairs(Pairs& pairs, const Variables& variables, bool are_headers) {
  std::erase_if(pairs, [&](const auto& pair) { return variables.lacks(pair.second); });
  for (auto& [name, value] : pairs) {
    value = are_headers ? variables.fill_header(value) : variables.fill_text(value);
  }
}

void fill_command(std::vector<std::string>& words, const Variables& variables) {
  // Leaving out any but the last words would move the later ones into their places.
  while (!words.empty() && variables.lacks(words.back())) {
    words.pop_back();
  }
  bool is_past_options = false;
  for (std::string& word : words) {
    const bool ends_options = word == "--";
    word = variables.fill_word(word, is_past_options);
    is_past_options = is_past_options || ends_options;
  }
}

void fill_statement(auto& query, const Variables& variables) {
  for (JsonText& parameter : query.parameters) {
    parameter = variables.fill_json(parameter);
  }
  query.statement = variables.fill_sql(query.statement, query.parameters);
}

void fill_in(HttpCall& call, const Variables& variables) {
  call.url = call.method == "DELETE" ? variables.without_omissions().fill_url(call.url)
                                     : variables.fill_url(call.url);
  fill_pairs(call.headers, variables, true);
  call.json = variables.fill_json(call.json);
  fill_pairs(call.form, variables, false);
  if (call.body) {
    call.body = variables.fill_text(*call.body);
  }
}

void fill_in(SqlCall& call, const Variables& variables) {
  fill_statement(call, variables);
}

void fill_in(SshCall& call, const Variables& variables) {
  fill_command(call.command, variables);
}

void fill_in(ShellCall& call, const Variables& variables) {
  fill_command(call.command, variables);
}

void fill_in(BrowserCall& call, const Variables& variables) {
  fill_steps(call.steps, variables);
}

void fill_in(DesktopCall& call, const Variables& variables) {
  fill_command(call.command, variables);
  fill_steps(call.steps, variables);
}

void fill_in(PageCheck& check, const Variables& variables) {
  fill_page(check.page, variables);
}

void fill_in(McpCall& call, const Variables& variables) {
  call.url = variables.fill_url(call.url);
  call.arguments = variables.fill_json(call.arguments);
  fill_pairs(call.headers, variables, true);
}

void fill_in(HumanCall& call, const Variables& variables) {
  call.instructions = variables.fill_text(call.instructions);
}

void fill_in(HttpCheck& check, const Variables& variables) {
  check.url = variables.fill_url(check.url);
  fill_pairs(check.headers, variables, true);
  check.json = filled(check.json, variables);
  if (check.contains) {
    check.contains = variables.fill_text(*check.contains);
  }
}

void fill_in(SqlCheck& check, const Variables& variables) {
  fill_statement(check, variables);
  if (check.time_range) {
    check.time_range->from = variables.fill_text(check.time_range->from);
    check.time_range->to = variables.fill_text(check.time_range->to);
  }
  for (auto& [column, value] : check.filters) {
    value = variables.fill_json(value);
  }
  check.json = filled(check.json, variables);
}

void fill_in(MetricCheck& check, const Variables& variables) {
  check.url = variables.fill_url(check.url);
  check.query = variables.fill_promql(check.query);
}

void fill_in(OutputCheck& check, const Variables& variables) {
  for (auto* text : {&check.content.contains, &check.content.not_contains}) {
    if (*text) {
      *text = variables.fill_text(**text);
    }
  }
}

template <class Variant>
Variant fill_chosen(Variant chosen, const Variables& variables) {
  std::visit(
      [&](auto& one) {
        if constexpr (requires { fill_in(one, variables); }) {
          fill_in(one, variables);
        }
      },
      chosen);
  return chosen;
}

http::HostPort server_of_url(const std::string& url) {
  const std::size_t scheme_end = url.find("://");
  const std::size_t start = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  return http::parse_web_url(url.substr(0, url.find_first_of("/?", start))).address;
}

std::string describe_http(const HttpCall& call) {
  std::string text = (call.method.empty() ? "GET" : call.method) + " " + call.url;
  for (const auto& [name, value] : call.headers) {
    text.append(" [").append(name).append(": ").append(value).append("]");
  }
  for (const auto& [name, value] : call.form) {
    text.append(" ").append(name).append("=").append(http::percent_encode(value));
  }
  const std::string body = call.body.value_or(call.json.text);
  return body.empty() ? text : text + " " + body;
}

}  // namespace

ChannelRequest filled(const ChannelRequest& request, const Variables& variables) {
  return fill_chosen(request, variables);
}

ChannelRequest filled(const CapabilityRoute& route, const Variables& variables) {
  ChannelRequest request = filled(route.request, variables);
  if (!route.statement_argument.empty()) {
    std::get<SqlCall>(request).statement =
        variables.fill_text("{" + route.statement_argument + "}");
  }
  return request;
}

Check filled(const Check& check, const Variables& variables) {
  return fill_chosen(check, variables);
}

JsonConditions filled(const JsonConditions& conditions, const Variables& variables) {
  JsonConditions result;
  for (const auto& [pointer, condition] : conditions) {
    result[pointer] = variables.fill_json(condition);
    // Otherwise an argument such as {"exists": true} would choose what counts as a match.
    if (result[pointer].text.starts_with('{') && !condition.text.starts_with('{')) {
      result[pointer].text = R"({"equals":)" + result[pointer].text + "}";
    }
  }
  return result;
}

Variables variables_of_call(const Identity& caller, const Proposal& proposal,
                            const JsonText& arguments) {
  Variables variables(arguments);
  variables.set("caller", JsonText{canonical_json(json::object{{"tenant", caller.tenant},
                                                               {"user", caller.user},
                                                               {"subject", caller.subject()}})});
  // A request that a sandbox made itself does not carry the id that it gets here.
  if (!proposal.call()->request) {
    variables.set("operation_id", proposal.operation_id);
  }
  if (!proposal.call()->compensates.empty()) {
    variables.set("compensates", proposal.call()->compensates);
  }
  return variables;
}

std::string describe_request(const ChannelRequest& request) {
  if (const auto* web = std::get_if<HttpCall>(&request)) {
    return describe_http(*web);
  }
  if (const auto* sql = std::get_if<SqlCall>(&request)) {
    std::string text = sql->database + ": " + std::string(trim(sql->statement));
    for (std::size_t index = 0; index < sql->parameters.size(); ++index) {
      text.append(", $").append(std::to_string(index + 1)).append(" = ");
      text += sql->parameters[index].text;
    }
    return text;
  }
  if (const auto* ssh = std::get_if<SshCall>(&request)) {
    return "ssh " + ssh->user + "@" + ssh->host + " " + shell_words(ssh->command);
  }
  if (const auto* mcp = std::get_if<McpCall>(&request)) {
    return mcp->url + ": " + mcp->tool + " " + mcp->arguments.text;
  }
  if (const auto* shell = std::get_if<ShellCall>(&request)) {
    return shell_words(shell->command);
  }
  if (const auto* browser = std::get_if<BrowserCall>(&request)) {
    return (browser->profile.empty() ? "" : "as the profile " + browser->profile + ", ") +
           to_json_text(browser->steps, Emit::set_only);
  }
  if (const auto* desktop = std::get_if<DesktopCall>(&request)) {
    return shell_words(desktop->command) + ", " + to_json_text(desktop->steps, Emit::set_only);
  }
  const auto* human = std::get_if<HumanCall>(&request);
  return human == nullptr ? "" : human->instructions;
}

std::optional<http::HostPort> server_of(const ChannelRequest& request) {
  if (const auto* web = std::get_if<HttpCall>(&request)) {
    return server_of_url(web->url);
  }
  if (const auto* mcp = std::get_if<McpCall>(&request)) {
    return server_of_url(mcp->url);
  }
  if (const auto* sql = std::get_if<SqlCall>(&request)) {
    return server_of_database(sql->database);
  }
  if (const auto* ssh = std::get_if<SshCall>(&request)) {
    const bool has_port = ssh->host.find(':') != std::string::npos && !ssh->host.ends_with(']');
    return http::parse_host_port(has_port ? ssh->host : ssh->host + ":22");
  }
  return std::nullopt;
}

std::vector<std::string> secrets_of(const ChannelRequest& request) {
  std::vector<std::string> secrets;
  if (const auto* web = std::get_if<HttpCall>(&request)) {
    secrets = {web->secret.name};
  } else if (const auto* mcp = std::get_if<McpCall>(&request)) {
    secrets = {mcp->secret.name};
  } else if (const auto* sql = std::get_if<SqlCall>(&request)) {
    secrets = {sql->secret, sql->certificate_authority};
  } else if (const auto* ssh = std::get_if<SshCall>(&request)) {
    secrets = {ssh->key, ssh->certificate_authority};
  } else if (const Grants* grants = grants_of(request)) {
    secrets = grants->secret_names();
  }
  std::erase(secrets, "");
  return secrets;
}

std::vector<const ChannelRequest*> requests_of(const Capability& capability) {
  std::vector<const ChannelRequest*> requests{&capability.state};
  for (const CapabilityRoute& route : capability.routes) {
    requests.push_back(&route.request);
  }
  if (capability.status) {
    requests.push_back(&capability.status->request);
  }
  if (capability.job) {
    requests.insert(requests.end(), {&capability.job->request, &capability.job->cancel});
  }
  return requests;
}

}  // namespace provost
