// The fleet as one Provider.

#include "execution/providers/fleet/provider_fleet.h"

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "execution/providers/docker/docker_engine.h"
#include "execution/providers/hosted/hosted_engine.h"
#include "execution/providers/kubernetes/kubernetes_engine.h"
#include "execution/providers/microvm/microvm_engine.h"
#include "execution/providers/remote/remote_environments.h"

namespace provost {
namespace {

constexpr std::string_view note_ending = ".json";

// Replicas take that of the first, and keep it should one go on alone.
std::string home_id_in(const std::string& folder, FleetCommons* commons) {
  const std::string file = folder + "/id";
  const std::optional<std::string> kept = read_file_if_present(file);
  std::string id = kept.value_or(to_hex(random_bytes(12)));
  if (commons != nullptr) {
    id = commons->put_first_note(NoteKind::fleet, "id", id);
  }
  if (id != kept) {
    replace_file_durably(file, id);
  }
  return id;
}

// Without their ending.
std::vector<std::string> notes_in(const std::string& folder) {
  std::vector<std::string> found;
  for (const FolderEntry& entry :
       status_of(folder) ? list_folder(open_folder(folder).get()) : std::vector<FolderEntry>()) {
    if (entry.name.ends_with(note_ending)) {
      found.push_back(entry.name.substr(0, entry.name.size() - note_ending.size()));
    }
  }
  return found;
}

OutpostNote read_note(const std::string& file) {
  return from_json_text<OutpostNote>(read_file(file), file);
}

}  // namespace

ProviderFleet::ProviderFleet(LocalProvider& local, FleetSettings settings,
                             const std::string& folder, Settings operators, FleetCommons* commons)
    : local_(local),
      settings_(std::move(settings)),
      outposts_folder_(folder + "/environments"),
      memories_folder_(folder + "/memories"),
      operators_(std::move(operators)),
      commons_(commons) {
  for (const ProviderSettings& provider : settings_.providers) {
    const std::string own = path_below(folder + "/named", provider.name);
    for (const std::string& needed : {own, outposts_folder_, memories_folder_}) {
      make_folders(needed);
    }
    const EngineSurroundings around{provider, home_id_in(folder, commons), real_path(own).value(),
                                    local_, operators_};
    std::unique_ptr<MachineEngine> engine = std::visit(
        [&](const auto& chosen) { return make_engine(chosen, around); }, provider.engine);
    stations_[provider.name] =
        std::make_unique<Station>(provider, std::move(engine), own, *watcher_, commons);
  }
  read_notes();
  if (commons != nullptr && !stations_.empty()) {
    join_replicas();
  }
  drop_stale_memories();
  for (const auto& [name, one] : stations_) {
    one->begin_upkeep();
  }
}

// Upkeep needs the watcher, and an engine may wait for the links that the watcher holds.
ProviderFleet::~ProviderFleet() {
  for (const auto& [name, one] : stations_) {
    one->end_upkeep();
  }
  outposts_.clear();
  watcher_.reset();
}

void ProviderFleet::read_notes() {
  const auto standing =
      commons_ == nullptr ? std::map<std::string, bool>() : commons_->standing_environments();
  for (const std::string& id : notes_in(outposts_folder_)) {
    const std::string file = note_file_of(outposts_folder_, id);
    // Another replica has taken it over, with its machine.
    if (standing.contains(id) && !standing.at(id)) {
      remove_tree(file);
      continue;
    }
    // A loss of power can empty that of one operation. Its copy must not pass for its work.
    restore_outpost(
        id, read_file(file).empty() ? OutpostNote{.has_lost_files = true} : read_note(file));
  }
}

std::shared_ptr<Outpost> ProviderFleet::restore_outpost(const std::string& environment_id,
                                                        OutpostNote note) {
  Station* own = find_station(note.provider);
  if (own != nullptr && note.machine) {
    own->adopt(note.machine->name);
  }
  const std::scoped_lock lock(mutex_);
  return outposts_[environment_id] = std::make_shared<Outpost>(environment_id, std::move(note), own,
                                                               local_, outposts_folder_, commons_);
}

std::shared_ptr<Outpost> ProviderFleet::find_outpost(const std::string& environment_id) {
  const std::scoped_lock lock(mutex_);
  const auto found = outposts_.find(environment_id);
  return found == outposts_.end() ? nullptr : found->second;
}

std::shared_ptr<Outpost> ProviderFleet::add_outpost(const std::string& environment_id,
                                                    const EnvironmentSpec& spec, bool is_living) {
  const OutpostNote note{
      .provider = spec.provider, .is_living = is_living, .shadow = shadow_of(spec)};
  auto outpost = std::make_shared<Outpost>(environment_id, note, &station(spec.provider), local_,
                                           outposts_folder_, commons_);
  const std::scoped_lock lock(mutex_);
  return outposts_[environment_id] = std::move(outpost);
}

std::string ProviderFleet::template_digest(const EnvironmentSpec& spec) {
  const Station* own = find_station(spec.provider);
  const auto* hosted =
      own == nullptr ? nullptr : std::get_if<HostedSettings>(&own->settings().engine);
  // What is in a host's template is not known here.
  return hosted == nullptr ? local_.template_digest(spec)
                           : sha256(hosted->url + " " + hosted->template_name);
}

std::unique_ptr<Environment> ProviderFleet::create(const std::string& environment_id,
                                                   const EnvironmentSpec& spec,
                                                   const std::optional<NetworkSetUp>& network) {
  if (spec.is_local()) {
    return local_.create(environment_id, spec, network);
  }
  if (std::shared_ptr<Outpost> kept = find_outpost(environment_id)) {
    return remote_environment(std::move(kept), spec, network, true);
  }
  require_fit(spec);
  return remote_environment(add_outpost(environment_id, spec, false), spec, network, false);
}

std::unique_ptr<LivingEnvironment> ProviderFleet::create_living(
    const std::string& environment_id, const EnvironmentSpec& spec,
    const std::optional<NetworkSetUp>& network, std::optional<Time> expires_at) {
  if (spec.is_local()) {
    return local_.create_living(environment_id, spec, network, expires_at);
  }
  if (!descriptor(spec.provider).has(Feature::living)) {
    throw Error(ErrorKind::unsupported,
                "the provider `" + spec.provider + "` lacks `living` environments");
  }
  std::shared_ptr<Outpost> outpost = find_outpost(environment_id);
  std::optional<OutpostNote> memory;
  if (outpost) {
    outpost->gather();
  } else {
    memory = memory_of(spec.origin.snapshot_id);
    outpost = add_outpost(environment_id, spec, true);
  }
  return remote_living_environment(outpost,
                                   outpost->start_living(spec, network, expires_at, memory));
}

std::unique_ptr<LivingEnvironment> ProviderFleet::attach(const std::string& environment_id,
                                                         const EnvironmentSpec& spec) {
  const std::shared_ptr<Outpost> outpost = find_outpost(environment_id);
  if (std::shared_ptr<LivingConnection> guest = outpost ? outpost->attach() : nullptr) {
    return remote_living_environment(outpost, std::move(guest));
  }
  std::unique_ptr<LivingEnvironment> here = local_.attach(environment_id, spec);
  if (here && !spec.is_local()) {
    // A shadow that was opened for its files must never get a command.
    here.reset();
    local_.stop(environment_id);
  }
  return here;
}

void ProviderFleet::stop(const std::string& environment_id) {
  if (const std::shared_ptr<Outpost> outpost = find_outpost(environment_id)) {
    outpost->stop();
  } else {
    local_.stop(environment_id);
  }
}

std::optional<std::string> ProviderFleet::find_files(const std::string& environment_id) {
  if (const std::shared_ptr<Outpost> outpost = find_outpost(environment_id)) {
    const OutpostNote note = outpost->note();
    if (note.machine) {
      return note.machine->name + " on the provider `" + note.provider + "`";
    }
    if (note.has_lost_files && !note.is_living) {
      return std::nullopt;
    }
  }
  return local_.find_files(environment_id);
}

void ProviderFleet::destroy(const std::string& environment_id) {
  if (const std::shared_ptr<Outpost> outpost = find_outpost(environment_id)) {
    outpost->destroy();
    const std::scoped_lock lock(mutex_);
    outposts_.erase(environment_id);
  } else {
    local_.destroy(environment_id);
  }
}

// The sandboxes around microVMs are their provider's to remove.
std::vector<std::string> ProviderFleet::list() {
  std::vector<std::string> ids = local_.list();
  const std::scoped_lock lock(mutex_);
  std::erase_if(ids, [&](const std::string& id) {
    return id.starts_with(machine_prefix) || outposts_.contains(id);
  });
  for (const auto& [id, outpost] : outposts_) {
    ids.push_back(id);
  }
  return ids;
}

std::vector<Finding> ProviderFleet::diagnose() {
  std::vector<Finding> findings = local_.diagnose();
  for (const auto& [provider, one] : stations_) {
    Finding& finding = findings.emplace_back();
    try {
      finding = one->engine().diagnose();
    } catch (const Error& error) {
      finding = {.status = FindingStatus::unavailable,
                 .detail = error.what(),
                 .fix = "see to it, or correct `providers." + provider + "` in the config"};
    }
    finding.name = "provider " + provider;
  }
  return findings;
}

void ProviderFleet::gather_files(const std::string& environment_id) {
  if (const std::shared_ptr<Outpost> outpost = find_outpost(environment_id)) {
    outpost->gather();
  }
}

std::unique_ptr<LivingEnvironment> ProviderFleet::open_files(
    const std::string& environment_id, const EnvironmentSpec& spec,
    const std::optional<NetworkSetUp>& network) {
  gather_files(environment_id);
  return local_.create_living(environment_id, spec.is_local() ? spec : shadow_of(spec), network,
                              std::nullopt);
}

std::optional<Time> ProviderFleet::files_lost_after(const std::string& environment_id) {
  const std::shared_ptr<Outpost> outpost = find_outpost(environment_id);
  const OutpostNote note = outpost ? outpost->note() : OutpostNote();
  return note.has_lost_files ? std::optional(note.gathered_at) : std::nullopt;
}

void ProviderFleet::keep_memory(const std::string& environment_id, const std::string& snapshot_id) {
  drop_stale_memories();
  const std::string memory = snapshot_id + std::string(memory_snapshot_suffix);
  const std::shared_ptr<Outpost> outpost = find_outpost(environment_id);
  outpost->keep_memory(memory);
  replace_file_durably(note_file_of(memories_folder_, memory),
                       to_json_text(outpost->note(), Emit::set_only));
}

std::optional<OutpostNote> ProviderFleet::memory_of(const std::string& snapshot_id) const {
  const std::string file =
      note_file_of(memories_folder_, snapshot_id + std::string(memory_snapshot_suffix));
  return status_of(file) ? std::optional(read_note(file)) : std::nullopt;
}

void ProviderFleet::drop_stale_memories() const {
  for (const std::string& memory : notes_in(memories_folder_)) {
    if (!local_.has_snapshot(memory)) {
      remove_tree(note_file_of(memories_folder_, memory));
    }
  }
}

}  // namespace provost
