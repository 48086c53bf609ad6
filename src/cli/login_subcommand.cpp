// `login`: signing in at the identity provider. The daemon does the talking.

#include <thread>

#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "contract/token.h"

namespace provost::cli {
namespace {

// The daemon keeps to the provider's own interval.
constexpr Duration pause_between_questions(500);
constexpr int most_provider_failures = 5;

struct LoginProgress {
  bool pending = false;

  static void describe(auto& self, auto& field) { field("pending", self.pending); }
};

std::string await_token(Client& client, const PendingLogin& login) {
  const std::string target = "/v1/login/" + http::percent_encode(login.login_id);
  for (int failures = 0;;) {
    std::this_thread::sleep_for(pause_between_questions);
    try {
      std::string reply = client.post(target);
      if (!read_reply<LoginProgress>(reply).pending) {
        return reply;
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable || ++failures > most_provider_failures) {
        throw;
      }
    }
  }
}

int log_in(const Arguments& arguments) {
  http::Fields query;
  if (const std::optional<std::string> tenant = arguments.value("tenant")) {
    query.push_back({"tenant", *tenant});
  }
  Client client;
  const auto login = read_reply<PendingLogin>(client.post(http::with_query("/v1/login", query)));
  const std::string& complete = login.verification_uri_complete;
  remark("open " + printable(complete.empty() ? login.verification_uri : complete) +
         " and confirm the code " + printable(login.user_code));
  show_reply<IssuedToken>(arguments, await_token(client, login), [](const IssuedToken& issued) {
    const Identity& person = issued.record.holder;
    remark("signed in as " + printable(person.subject() + " of the tenant " + person.tenant) +
           " until " + format_to_the_second(issued.record.expires_at.value_or(now())) +
           "; use the token as in `export PROVOST_TOKEN=$(provost login)`");
    return printable(issued.token) + "\n";
  });
  return 0;
}

}  // namespace

std::vector<Subcommand> login_subcommands() {
  return {
      {"login",
       "",
       "Sign in at the identity provider, and print a short-lived token for PROVOST_TOKEN.",
       "provost login --tenant web",
       {{"tenant", "NAME", "The tenant to sign in to. Default: the first that gives you a role."}},
       log_in}};
}

}  // namespace provost::cli
