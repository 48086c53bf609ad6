// The routes of secrets. A value goes in, and never comes out.

#include "api/e2b/route.h"
#include "harness/administration.h"
#include "harness/e2b/egress/secrets.h"

namespace provost::e2b {
namespace {

json::object secret_json(const SecretInfo& secret, bool shows_placeholder) {
  json::object object{{"secretID", secret.secret_id},
                      {"name", secret.name},
                      {"currentVersion", secret.version},
                      {"metadata", to_json(secret.metadata)},
                      {"createdAt", to_json(secret.created_at)},
                      {"updatedAt", to_json(secret.updated_at)},
                      {"randomizedPlaceholder", !secret.random_mark.empty()}};
  if (shows_placeholder) {
    object["placeholder"] = secret.placeholder();
  }
  return object;
}

void post_secret(Call& call) {
  call.reply(
      secret_json(create_secret(call.backend.parts, call.caller, call.body<SecretChange>()), true),
      201);
}

void get_secrets(Call& call) {
  const SecretIndex secrets(call.backend.parts, call.caller.tenant);
  std::vector<Call::Listed> listed;
  for (const SecretInfo& secret : secrets.all()) {
    listed.push_back({secret.stored_name, secret_json(secret, is_administrator(call.caller))});
  }
  call.reply_with_page(std::move(listed), false);
}

void get_secret(Call& call) {
  call.reply(
      secret_json(SecretIndex(call.backend.parts, call.caller.tenant).find(call.ids[0]),
                  call.query.flag("includePlaceholder", true) && is_administrator(call.caller)));
}

void post_secret_version(Call& call) {
  call.reply(secret_json(update_secret(call.backend.parts, call.backend.sandboxes, call.caller,
                                       call.ids[0], call.body<SecretChange>()),
                         false));
}

void delete_secret(Call& call) {
  destroy_secret(call.backend.parts, call.backend.sandboxes, call.caller, call.ids[0]);
  call.reply_without_content();
}

}  // namespace

std::vector<Route> secret_routes() {
  return {{"POST", "/secrets", post_secret},
          {"GET", "/secrets", get_secrets},
          {"GET", "/secrets/{}", get_secret},
          {"POST", "/secrets/{}", post_secret_version},
          {"DELETE", "/secrets/{}", delete_secret}};
}

}  // namespace provost::e2b
