// The routes for profiles. Only an export has their state, and that is sealed.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "harness/profiles/profiles.h"

namespace provost::rest {
namespace {

Profiles::Whose whose_profiles(const Call& call) {
  return {call.query.text("tenant"), call.query.text("user")};
}

void create_profile(Call& call) {
  call.reply(call.backend.harness.profiles().create(call.caller, call.body<ProfileRequest>()), 201);
}

void list_profiles(Call& call) {
  call.reply(call.backend.harness.profiles().list(call.caller, whose_profiles(call)));
}

void show_profile(Call& call) {
  call.reply(call.backend.harness.profiles().show(call.caller, whose_profiles(call), call.id));
}

void revoke_profile(Call& call) {
  call.reply(call.backend.harness.profiles().revoke(call.caller, whose_profiles(call), call.id));
}

void export_profile(Call& call) {
  call.reply(call.backend.harness.profiles().export_file(call.caller, call.id,
                                                         call.body<ProfileExportRequest>()));
}

void import_profile(Call& call) {
  call.reply(
      call.backend.harness.profiles().import_file(call.caller, call.body<ProfileImportRequest>()),
      201);
}

}  // namespace

std::vector<Route> profile_routes() {
  return {
      {"POST", "/v1/profiles", create_profile},
      {"GET", "/v1/profiles", list_profiles, {"tenant", "user"}},
      {"POST", "/v1/profiles/import", import_profile},
      {"GET", "/v1/profiles/{id}", show_profile, {"tenant", "user"}},
      {"DELETE", "/v1/profiles/{id}", revoke_profile, {"tenant", "user"}},
      {"POST", "/v1/profiles/{id}/export", export_profile},
  };
}

}  // namespace provost::rest
