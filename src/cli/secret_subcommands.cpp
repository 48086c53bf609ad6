// `secret`: the values that commands may use but not see.

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "cli/secret_input.h"
#include "contract/secret_listing.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

std::optional<OAuthSource> oauth_source(const Arguments& arguments) {
  const auto text = [&](std::string_view flag) { return arguments.value(flag).value_or(""); };
  if (!arguments.has("oauth-token-url")) {
    for (const auto& [flag, values] : arguments.flags) {
      if (flag.starts_with("oauth-")) {
        refuse_input("--" + flag + " needs --oauth-token-url");
      }
    }
    return std::nullopt;
  }
  const bool has_subject = arguments.has("oauth-subject") || arguments.has("oauth-subject-type");
  return OAuthSource{.grant = parsed_value(arguments, "oauth-grant", parse_choice<OAuthGrant>)
                                  .value_or(has_subject ? OAuthGrant::token_exchange
                                                        : OAuthGrant::client_credentials),
                     .token_url = text("oauth-token-url"),
                     .client_id = text("oauth-client-id"),
                     .scope = join(arguments.values("oauth-scope"), " "),
                     .audience = text("oauth-audience"),
                     .subject_secret = text("oauth-subject"),
                     .subject_token_type = text("oauth-subject-type")};
}

// An empty file would mean that any host key will do.
std::string read_known_hosts(const std::string& path) {
  std::string text(without_bom(read_file(path)));
  if (trim(text).empty()) {
    refuse_input(printable(path) + " is empty");
  }
  return text;
}

int set_secret(const Arguments& arguments) {
  if (!arguments.has("host")) {
    refuse_input(
        "--host is needed, to say where the secret may go; see `provost secret set --help`");
  }
  SecretRequest request{
      .tenant = arguments.value("tenant").value_or(""),
      .name = arguments.operands.front(),
      .binding = {.hosts = arguments.values("host"),
                  .headers = arguments.values("header"),
                  .query_keys = arguments.values("query"),
                  .plain_http = arguments.has("plain-http"),
                  .known_hosts =
                      parsed_value(arguments, "known-hosts", read_known_hosts).value_or(""),
                  .vault = arguments.value("vault"),
                  .oauth = oauth_source(arguments),
                  .users = arguments.values("user"),
                  .groups = arguments.values("group"),
                  .capabilities = arguments.values("capability"),
                  .workload_audience = arguments.value("workload-audience"),
                  .fields = arguments.values("field")},
      .ttl = parsed_value(arguments, "ttl", parse_duration)};
  if (request.binding.has_stored_value()) {
    // With a stand-in first, so that nobody types a value only to hear that a flag is wrong.
    request.value = std::string(longest_secret, '?');
    request.validate();
    request.value = read_secret_value(request.name);
  }
  request.validate();
  show_reply<SecretRecord>(
      arguments, Client().post("/v1/secrets", to_json_text(request)), [](const SecretRecord& set) {
        return printable("set " + set.name + " for " + join(set.binding.hosts, ", ")) + "\n";
      });
  return 0;
}

std::string source_of(const ListedSecret& secret) {
  const SecretBinding& binding = secret.record.binding;
  if (secret.damage) {
    return "damaged";
  }
  if (binding.workload_audience) {
    return "workload";
  }
  return std::string(binding.vault ? "vault" : "stored") + (binding.oauth ? ", oauth" : "");
}

std::string users_of(const SecretBinding& binding) {
  std::vector<std::string> all;
  for (const auto& [kind, list] :
       {std::pair{"user:", &binding.users}, std::pair{"group:", &binding.groups},
        std::pair{"capability:", &binding.capabilities}}) {
    for (const std::string& name : *list) {
      all.push_back(kind + name);
    }
  }
  return all.empty() ? "-" : join(all, ", ");
}

std::string expiry_of(const SecretRecord& record) {
  if (!record.expires_at) {
    return "-";
  }
  return *record.expires_at <= now() ? "expired" : format_to_the_second(*record.expires_at);
}

std::string format_secrets(const std::vector<ListedSecret>& secrets) {
  std::vector<Row> rows{{"NAME", "HOSTS", "TENANT", "SOURCE", "EXPIRES", "ONLY FOR"}};
  for (const ListedSecret& secret : secrets) {
    const SecretRecord& record = secret.record;
    rows.push_back(
        {record.name,
         record.binding.hosts_by_policy ? "(by policy)" : join(record.binding.hosts, ", "),
         record.tenant, source_of(secret), expiry_of(record), users_of(record.binding)});
    if (secret.damage) {
      remark(record.name + " can be neither used nor masked: " + *secret.damage);
    }
  }
  if (std::all_of(rows.begin() + 1, rows.end(), [](const Row& row) { return row.back() == "-"; })) {
    std::ranges::for_each(rows, [](Row& row) { row.pop_back(); });
  }
  // Those who do not manage secrets are told only names and hosts.
  if (!secrets.empty() && secrets.front().record.tenant.empty()) {
    std::ranges::for_each(rows, [](Row& row) { row.resize(2); });
  }
  return format_table(rows);
}

std::string with_tenant(std::string path, const Arguments& arguments) {
  const std::optional<std::string> tenant = arguments.value("tenant");
  return tenant ? http::with_query(std::move(path), {{"tenant", *tenant}}) : path;
}

int list_secrets(const Arguments& arguments) {
  show_reply<std::vector<ListedSecret>>(
      arguments, Client().get(with_tenant("/v1/secrets", arguments)), format_secrets);
  return 0;
}

int remove_secret(const Arguments& arguments) {
  const std::string path = "/v1/secrets/" + http::percent_encode(arguments.operands.front());
  show_reply<ListedSecret>(
      arguments, Client().remove(with_tenant(path, arguments)),
      [](const ListedSecret& secret) { return "removed " + printable(secret.record.name) + "\n"; });
  return 0;
}

std::vector<Flag> set_flags() {
  return {
      {"host", "HOST", "Where it may be sent, as HOST[:PORT][/PATH]; no port means any. Required.",
       Repeat::many},
      {"header", "NAME",
       "A header that it may go in. Default, without --query and --field: Authorization and the "
       "usual API key headers.",
       Repeat::many},
      {"query", "KEY", "A query key that it may go in. Default: none.", Repeat::many},
      {"field", "NAME",
       "A field of a form or a JSON body whose whole value it may be. Default, in a browser and "
       "without --header and --query: those named like a password.",
       Repeat::many},
      {"plain-http", "", "Let it be sent without TLS too. Default: only over TLS."},
      {"ttl", "T", "How long it can be used. Default: until it is removed."},
      {"tenant", "NAME", "The tenant that it belongs to. Default: the caller's."},
      {"user", "NAME", "A user who may use it. Default, without --group: any.", Repeat::many},
      {"group", "NAME", "A group whose members may use it. Default, without --user: any.",
       Repeat::many},
      {"capability", "GLOB",
       "A capability that may use it; no sandbox can then. Default: any, and sandboxes.",
       Repeat::many},
      {"workload-audience", "AUD",
       "Take no value, and send a short-lived JWT for this audience that says who acts. Default: "
       "send the value."},
      {"known-hosts", "FILE",
       "For an SSH key: the only host keys that it signs for. Default: none."},
      {"vault", "PATH#FIELD",
       "Read the value from Vault for each operation, as in secret/data/ci#token. For the owner "
       "only. Default: store it."},
      {"oauth-token-url", "URL",
       "Buy a short-lived token here with the value, and send that. Default: send the value."},
      {"oauth-client-id", "ID", "The OAuth client whose secret the value is. Default: none."},
      {"oauth-scope", "SCOPE", "A scope to ask for. Default: none.", Repeat::many},
      {"oauth-audience", "NAME", "The audience to ask for. Default: none."},
      {"oauth-grant", "GRANT",
       "client_credentials or token_exchange. Default: the first, unless there is a subject."},
      {"oauth-subject", "SECRET",
       "The secret that holds the token to exchange. Its hosts must include the token URL. "
       "Default: the value is that token."},
      {"oauth-subject-type", "URN", "The type of that token. Default: an access token."},
  };
}

}  // namespace

std::vector<Subcommand> secret_subcommands() {
  return {
      {"secret set", "NAME",
       "Store a secret, or replace it. The value comes from standard input, less one final "
       "newline, and can never be read back.",
       "provost secret set GIT_TOKEN --host git.test < ~/token.txt", set_flags(), set_secret},
      {"secret list",
       "",
       "List secrets and where they may go, without their values.",
       "provost secret list",
       {{"tenant", "NAME", "Only this tenant's. Default: all that the caller may see."}},
       list_secrets},
      {"secret remove",
       "NAME",
       "Remove a secret. Operations that are running lose it at once.",
       "provost secret remove GIT_TOKEN",
       {{"tenant", "NAME", "The tenant that it belongs to. Default: the caller's."}},
       remove_secret},
  };
}

}  // namespace provost::cli
