// `profile`: the logins that a browser may use but not show.

#include "base/files.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "cli/secret_input.h"
#include "contract/profile.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

std::string profile_path(const Arguments& arguments, std::string_view below = {}) {
  std::string path = "/v1/profiles";
  if (!arguments.operands.empty()) {
    path += "/" + http::percent_encode(arguments.operands.front());
  }
  http::Fields query;
  for (const char* flag : {"tenant", "user"}) {
    if (const std::optional<std::string> value = arguments.value(flag)) {
      query.push_back({flag, *value});
    }
  }
  return http::with_query(path.append(below), query);
}

std::string holders_of(const ProfileRecord& profile) {
  std::vector<std::string> holders;
  holders.reserve(profile.leases.size());
  for (const ProfileLease& lease : profile.leases) {
    holders.push_back(lease.environment_id + (lease.read_only ? " (a copy)" : ""));
  }
  return holders.empty() ? "-" : join(holders, ", ");
}

std::string format_profile(const ProfileRecord& profile) {
  const ProfileBinding& binding = profile.binding;
  const ProfileContents& contents = profile.contents;
  std::vector<Row> rows{
      {"profile", binding.profile_id},
      {"name", binding.name},
      {"tenant", binding.tenant},
      {"user", binding.user},
      {"open to the admins", join(profile.issuers, ", ")},
      {"status", text_of(profile.status)},
      {"damage", profile.damage.value_or("")},
      {"hosts", join(binding.hosts, ", ")},
      {"template", binding.system},
      {"on conflict", text_of(binding.on_conflict)},
      {"expires", format_to_the_second(binding.expires_at)},
      {"holds", count_of(contents.cookies, "cookie") + ", and the storage of " +
                    count_of(contents.origins, "origin")},
      {"saved", contents.saved_at ? format_to_the_second(*contents.saved_at) : ""},
      {"left out", join(contents.left_out, ", ")},
      {"held by", holders_of(profile)}};
  std::erase_if(rows, [](const Row& row) { return row.back().empty(); });
  return format_table(rows);
}

std::string format_profiles(const std::vector<ProfileRecord>& profiles) {
  std::vector<Row> rows{{"NAME", "TENANT", "USER", "STATUS", "HOSTS", "EXPIRES", "HELD BY"}};
  for (const ProfileRecord& profile : profiles) {
    const ProfileBinding& binding = profile.binding;
    rows.push_back({binding.name, binding.tenant, binding.user, text_of(profile.status),
                    join(binding.hosts, ", "), format_to_the_second(binding.expires_at),
                    holders_of(profile)});
  }
  return format_table(rows);
}

void show_new_profile(const Arguments& arguments, const std::string& reply, const char* verb) {
  show_reply<ProfileRecord>(arguments, reply, [&](const ProfileRecord& profile) {
    const ProfileBinding& binding = profile.binding;
    return printable(verb + binding.name + " for " + join(binding.hosts, ", ") + ", until " +
                     format_to_the_second(binding.expires_at)) +
           "\n";
  });
}

ProfileConflict parse_conflict_policy(std::string text) {
  std::ranges::replace(text, '-', '_');
  return parse_choice<ProfileConflict>(text);
}

int create_profile(const Arguments& arguments) {
  if (!arguments.has("host")) {
    refuse_input(
        "--host is needed, to say whose cookies and storage the profile may hold; see `provost "
        "profile create --help`");
  }
  const ProfileRequest request{
      .name = arguments.operands.front(),
      .hosts = arguments.values("host"),
      .template_name = arguments.value("template").value_or(""),
      .on_conflict = parsed_value(arguments, "on-conflict", parse_conflict_policy)
                         .value_or(ProfileConflict::refuse),
      .ttl = parsed_value(arguments, "ttl", parse_duration)};
  request.validate();
  show_new_profile(arguments, Client().post("/v1/profiles", to_json_text(request)), "created ");
  return 0;
}

int list_profiles(const Arguments& arguments) {
  show_reply<std::vector<ProfileRecord>>(arguments, Client().get(profile_path(arguments)),
                                         format_profiles);
  return 0;
}

int show_profile(const Arguments& arguments) {
  show_reply<ProfileRecord>(arguments, Client().get(profile_path(arguments)), format_profile);
  return 0;
}

int revoke_profile(const Arguments& arguments) {
  show_reply<ProfileRecord>(
      arguments, Client().remove(profile_path(arguments)), [](const ProfileRecord& profile) {
        return text_of(profile.status) + " " + printable(profile.binding.name) + "\n";
      });
  return 0;
}

int export_profile(const Arguments& arguments) {
  const ProfileExportRequest request{read_passphrase()};
  request.validate();
  const auto file = read_reply<ProfileExport>(
      Client().post(profile_path(arguments, "/export"), to_json_text(request)));
  const std::string text = to_json_text(file) + "\n";
  if (const std::optional<std::string> path = arguments.value("output")) {
    write_file(*path, text);
  } else {
    print(text);
  }
  return 0;
}

int import_profile(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const ProfileImportRequest request{
      .file = from_json_text<ProfileExport>(read_file(path), printable(path), Keys::lenient),
      .passphrase = read_passphrase(),
      .replace = arguments.has("replace")};
  request.validate();
  show_new_profile(arguments, Client().post("/v1/profiles/import", to_json_text(request)),
                   "imported ");
  return 0;
}

std::vector<Flag> whose_profile_flags() {
  return {{"tenant", "NAME", "Its tenant, for the owner. Default: the caller's."},
          {"user", "NAME", "Its user, for an admin or the owner. Default: the caller."}};
}

}  // namespace

std::vector<Subcommand> profile_subcommands() {
  return {
      {"profile create",
       "NAME",
       "Make an empty browser profile of your own. It keeps the cookies and storage of its hosts, "
       "sealed, from one environment to the next.",
       "provost profile create shop --host shop.test --host '*.shop.test'",
       {{"host", "HOST", "A name, `*.` and a name, or an address that it keeps. Required.",
         Repeat::many},
        {"ttl", "T", "When it expires and is erased. Default: 30d."},
        {"on-conflict", "POLICY",
         "What a second environment gets: refuse; take-over, which stops the first; or copy, "
         "which saves nothing. Default: refuse."},
        {"template", "NAME", "The only system that may run it, as it is now. Default: host."}},
       create_profile},
      {"profile list",
       "",
       "List profiles and who holds them, without their contents.",
       "provost profile list",
       {{"tenant", "NAME", "Only this tenant's. Default: all that the caller may see."},
        {"user", "NAME", "Only this user's. Default: all that the caller may see."}},
       list_profiles},
      {"profile show", "PROFILE", "Show a profile by its name or id, without its contents.",
       "provost profile show shop", whose_profile_flags(), show_profile},
      {"profile revoke", "PROFILE",
       "Erase a profile for good, and stop the environments that have it.",
       "provost profile revoke shop", whose_profile_flags(), revoke_profile},
      {"profile export",
       "PROFILE",
       "Seal a profile of your own for another host. The passphrase comes from standard input.",
       "provost profile export shop -o shop.profile < ~/passphrase.txt",
       {{"output", "FILE", "Where to write it. Default: standard output.", Repeat::once, 'o'}},
       export_profile},
      {"profile import",
       "FILE",
       "Take in a profile that you have exported, with its scope and expiry. The passphrase comes "
       "from standard input.",
       "provost profile import shop.profile < ~/passphrase.txt",
       {{"replace", "",
         "If this host has that profile, give it the file's state. Default: refuse."}},
       import_profile},
  };
}

}  // namespace provost::cli
