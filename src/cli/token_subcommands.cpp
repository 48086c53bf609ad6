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

int create_token(const Arguments& arguments) {
  const std::optional<std::string> user = arguments.value("user");
  if (!user) {
    refuse_input("--user is needed; see `provost token create --help`");
  }
  const TokenRequest request{
      .tenant = arguments.value("tenant").value_or(Identity::owner().tenant),
      .user = *user,
      .role = parsed_value(arguments, "role", parse_token_role).value_or(Role::agent),
      .ttl = parsed_value(arguments, "ttl", parse_duration)};
  show_reply<IssuedToken>(
      arguments, Client().post("/v1/tokens", to_json_text(request)), [](const IssuedToken& issued) {
        remark("made " + issued.record.token_id + "; the token is shown only this once");
        return printable(issued.token) + "\n";
      });
  return 0;
}

std::string format_tokens(const std::vector<TokenRecord>& tokens) {
  const auto when = [](const std::optional<Time>& time) {
    return time ? format_to_the_second(*time) : "-";
  };
  std::vector<Row> rows{{"TOKEN", "TENANT", "USER", "ROLE", "EXPIRES", "REVOKED"}};
  for (const TokenRecord& token : tokens) {
    rows.push_back({token.token_id, token.holder.tenant, token.holder.user,
                    std::string(name_of(token.holder.role)), when(token.expires_at),
                    when(token.revoked_at)});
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
        {"ttl", "T", "How long it is good for. Default: until it is revoked."}},
       create_token},
      {"token list",
       "",
       "List API tokens.",
       "provost token list --tenant web",
       {{"tenant", "NAME", "Only this tenant's. Default: all that the caller manages."}},
       list_tokens},
      {"token revoke",
       "ID",
       "Revoke an API token by its token_id.",
       "provost token revoke tok_0198c1",
       {},
       revoke_token},
  };
}

}  // namespace provost::cli
