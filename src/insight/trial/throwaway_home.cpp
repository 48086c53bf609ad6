#include "insight/trial/throwaway_home.h"

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "insight/trial/patience.h"

namespace provost::trial {
namespace {

ApiClient holder_of_new_token(ApiClient owner, const std::string& user, const std::string& role,
                              const std::string& tenant) {
  owner.token =
      owner.post("/v1/tokens", {{"tenant", tenant}, {"user", user}, {"role", role}}).text("/token");
  return owner;
}

// The requests that destroy what is left, each with the client that may make it.
std::vector<std::pair<ApiClient, std::string>> destructions(const ApiClient& owner) {
  std::vector<ApiClient> clients{owner};
  for (const Answer& tenant : owner.get("/v1/tenants").items()) {
    if (const std::string name = tenant.text("/tenant"); name != "default") {
      clients.push_back(holder_of_new_token(owner, "clean-up", "admin", name));
    }
  }
  std::vector<std::pair<ApiClient, std::string>> all;
  for (const ApiClient& client : clients) {
    for (const char* query : {"living=true", "state=quarantined"}) {
      for (const Answer& record :
           client.get(std::string("/v1/environments?limit=10000&") + query).items()) {
        all.emplace_back(client,
                         "/v1/environments/" + record.text("/environment_id") + "?discard=true");
      }
    }
  }
  return all;
}

// Leaving a provider is what removes the systems that were copied there.
void leave_provider(const ApiClient& owner, const std::string& name) {
  const Answer inventory = owner.post("/v1/providers/" + name + "/leave", {{"to", "local"}});
  const std::optional<Answer> deletion = inventory.find("/steps", "/name", "delete");
  if (deletion && !deletion->is_true("/done")) {
    throw Error("on `" + name + "`, " + deletion->text("/detail"));
  }
}

}  // namespace

ThrowawayHome::ThrowawayHome(HomeOptions options)
    : options_(std::move(options)),
      home_{folder_.path() + "/home", folder_.path() + "/home/config.yaml"} {
  make_folders(home_.state_folder);
  configure(options_.config);
  restart(options_.variables);
}

ThrowawayHome::~ThrowawayHome() {
  try {
    empty();
  } catch (const std::exception& error) {
    log_line(std::string("a throwaway home may have left something: ") + error.what());
  }
}

// A restart ends what is still running, and is rid of faults and of the trial's rules.
void ThrowawayHome::empty() {
  ApiClient owner = api();
  owner.heeds_interruption = false;
  owner.patience = std::chrono::minutes(2);
  const bool is_local = options_.provider.sections.empty();
  const bool needs_restart = !is_local || is_interrupted() || !daemon_ || daemon_->has_ended() ||
                             options_.variables.contains("PROVOST_FAULTS");
  if (needs_restart) {
    // First, or a running command would go on without the config that leads it to the mocks.
    daemon_.reset();
  }
  configure("");
  if (needs_restart) {
    options_.variables.erase("PROVOST_FAULTS");
    if (!options_.cleaning_program.empty()) {
      options_.daemon_program = options_.cleaning_program;
      options_.variables.clear();
    }
    restart(options_.variables);
  }
  for (const auto& [client, target] : destructions(owner)) {
    if (const RawReply reply = client.request("DELETE", target); !reply.is_success()) {
      log_line("a throwaway home could not destroy an environment: " + reply.body);
    }
  }
  if (!is_local) {
    for (const auto& entry : options_.provider.sections.at("providers").as_object()) {
      leave_provider(owner, entry.key());
    }
  }
}

ApiClient ThrowawayHome::as(const std::string& user, const std::string& role,
                            const std::string& tenant) const {
  return holder_of_new_token(api(), user, role, tenant);
}

void ThrowawayHome::set_secret(const std::string& name, const std::string& value,
                               const std::vector<std::string>& hosts) const {
  api().post("/v1/secrets", {{"name", name},
                             {"value", value},
                             {"hosts", json::array(hosts.begin(), hosts.end())},
                             {"plain_http", true}});
}

std::string ThrowawayHome::make_folder(const std::string& name, const FileTexts& files) const {
  std::string path = folder_.path() + "/folders/" + name;
  write_decoys(path, files);
  return path;
}

void ThrowawayHome::configure(const std::string& config) const {
  const std::string draft = folder_.path() + "/config.yaml";
  write_file(draft, options_.provider.added_to(config));
  check_call(std::rename(draft.c_str(), home_.config_file.c_str()), "write", home_.config_file);
}

void ThrowawayHome::restart(Variables variables) {
  options_.variables = std::move(variables);
  daemon_.reset();
  daemon_.emplace(options_.daemon_program, home_, options_.variables);
}

void ThrowawayHome::crash() {
  if (daemon_) {
    daemon_->kill();
  }
}

}  // namespace provost::trial
