// `token`: the API tokens by which callers are known.

#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "contract/token.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

Role parse_token_role(std::string_view text) {
  return static_cast<Role>(parse_index(text, names("agent", "approver", "admin")));
}

std::string format_issued(const IssuedToken& issued) {
  remark("made " + issued.record.token_id + "; the token is shown only this once");
  return printable(issued.token) + "\n";
}

int create_token(const Arguments& arguments) {
  const std::optional<std::string> user = arguments.value("user");
  if (!user) {
    refuse_input("--user is needed; see `provost token create --help`");
  }
  const TokenRequest request{
      .tenant = arguments.value("tenant").value_or(Identity::owner().tenant),
      .user = *user,
      .role = parsed_value(arguments, "role", parse_token_role).value_or(Role::agent),
      .ttl = parsed_value(arguments, "ttl", parse_duration),
      .agent = arguments.value("agent").value_or(""),
      .workload = arguments.value("workload").value_or(""),
      .groups = arguments.values("group")};
  show_reply<IssuedToken>(arguments, Client().post("/v1/tokens", to_json_text(request)),
                          format_issued);
  return 0;
}

DelegatedScope read_scope(const Arguments& arguments) {
  const auto list = [&](std::string_view flag) {
    return arguments.has(flag) ? std::optional(arguments.values(flag)) : std::nullopt;
  };
  DelegatedScope scope{list("capability"), list("action"), list("allow"), list("secret"),
                       list("profile")};
  const std::array lists{&scope.capabilities, &scope.allow, &scope.secrets, &scope.profiles};
  for_each_value(arguments, "without", [&](const std::string& kind) {
    auto& dropped =
        *lists.at(parse_index(kind, names("capabilities", "network", "secrets", "profiles")));
    if (dropped && !dropped->empty()) {
      refuse_input("another flag gives it some " + kind);
    }
    dropped.emplace();
  });
  return scope;
}

int delegate_token(const Arguments& arguments) {
  const std::optional<std::string> agent = arguments.value("agent");
  if (!agent) {
    refuse_input("--agent is needed; see `provost token delegate --help`");
  }
  const DelegationRequest request{.agent = *agent,
                                  .scope = read_scope(arguments),
                                  .ttl = parsed_value(arguments, "ttl", parse_duration)};
  show_reply<IssuedToken>(arguments, Client().post("/v1/tokens/delegate", to_json_text(request)),
                          format_issued);
  return 0;
}

std::string format_caller(const CallerReport& report) {
  const Identity& identity = report.identity;
  const auto limit = [](const std::optional<std::vector<std::string>>& list) {
    return list && list->empty() ? "none" : join(list.value_or(std::vector<std::string>()), ", ");
  };
  std::vector<Row> rows{
      {"subject", report.subject},
      {"tenant", identity.tenant},
      {"user", identity.user},
      {"role", std::string(name_of(identity.role))},
      {"agent", identity.agent},
      {"workload", identity.workload},
      {"groups", join(identity.groups, ", ")},
      {"signed in", identity.signed_in ? "yes" : "no"},
      {"delegated by", join(identity.delegators, ", ")},
      {"capabilities", limit(identity.scope.capabilities)},
      {"actions", limit(identity.scope.actions)},
      {"network", limit(identity.scope.allow)},
      {"secrets", limit(identity.scope.secrets)},
      {"profiles", limit(identity.scope.profiles)},
      {"token", identity.token_ids.empty() ? "" : identity.token_ids.back()},
      {"expires", report.expires_at ? format_to_the_second(*report.expires_at) : ""}};
  std::erase_if(rows, [](const Row& row) { return row.back().empty(); });
  return format_table(rows);
}

int show_caller(const Arguments& arguments) {
  show_reply<CallerReport>(arguments, Client().get("/v1/identity"), format_caller);
  return 0;
}

std::string format_tokens(const std::vector<TokenRecord>& tokens) {
  const auto when = [](const std::optional<Time>& time) {
    return time ? format_to_the_second(*time) : "-";
  };
  std::vector<Row> rows{{"TOKEN", "TENANT", "USER", "ROLE", "EXPIRES", "REVOKED"}};
  for (const TokenRecord& token : tokens) {
    rows.push_back(
        {token.token_id, token.holder.tenant,
         token.holder.user + (token.holder.agent.empty() ? "" : "/" + token.holder.agent),
         std::string(name_of(token.holder.role)), when(token.expires_at), when(token.revoked_at)});
  }
  return format_table(rows);
}

int list_tokens(const Arguments& arguments) {
  http::Fields query;
  if (const std::optional<std::string> tenant = arguments.value("tenant")) {
    query.push_back({"tenant", *tenant});
  }
  show_reply<std::vector<TokenRecord>>(
      arguments, Client().get(http::with_query("/v1/tokens", query)), format_tokens);
  return 0;
}

int revoke_token(const Arguments& arguments) {
  const std::string target = "/v1/tokens/" + http::percent_encode(arguments.operands.front());
  show_reply<TokenRecord>(arguments, Client().remove(target), [](const TokenRecord& token) {
    return "revoked " + printable(token.token_id) + "\n";
  });
  return 0;
}

}  // namespace

std::vector<Subcommand> token_subcommands() {
  return {
      {"token create",
       "",
       "Make an API token. Only its hash is stored, so it is shown once.",
       "provost token create --tenant web --user ci --role agent --ttl 30d",
       {{"tenant", "NAME", "The tenant that it belongs to. Default: default."},
        {"user", "NAME", "Who holds it. Required."},
        {"role", "ROLE", "agent, approver or admin. Default: agent."},
        {"agent", "NAME", "The agent that acts for the user with it. Default: none."},
        {"workload", "NAME", "The deployment or job that uses it. Default: none."},
        {"group", "NAME", "A group that the user is in. Default: none.", Repeat::many},
        {"ttl", "T", "How long it is good for. Default: until it is revoked."}},
       create_token},
      {"token delegate",
       "",
       "Make a token for an agent that acts for you, and can do no more than you.",
       "provost token delegate --agent buyer --action call --capability 'orders.*' --ttl 10m",
       {{"agent", "NAME", "The agent's name. Required."},
        {"capability", "GLOB", "A capability that it may call. Default: all of yours.",
         Repeat::many},
        {"action", "TYPE", "exec, file, verify, environment or call. Default: all of yours.",
         Repeat::many},
        {"allow", "RULE", "A network rule that it may ask for. Default: all of yours.",
         Repeat::many},
        {"secret", "NAME", "A secret that it may ask for. Default: all of yours.", Repeat::many},
        {"profile", "NAME", "A profile that it may ask for. Default: all of yours.", Repeat::many},
        {"without", "KIND",
         "Give it no capabilities, network, secrets or profiles at all. Default: as above.",
         Repeat::many},
        {"ttl", "T", "How long it is good for. Default: 1h, or what is left of your token."}},
       delegate_token},
      {"token list",
       "",
       "List API tokens.",
       "provost token list --tenant web",
       {{"tenant", "NAME", "Only this tenant's. Default: all that the caller manages."}},
       list_tokens},
      {"token revoke",
       "ID",
       "Revoke an API token by its token_id, with those delegated from it, and end their work.",
       "provost token revoke tok_0198c1",
       {},
       revoke_token},
      {"whoami", "", "Show who the daemon takes you for.", "provost whoami", {}, show_caller},
  };
}

}  // namespace provost::cli
