// The part of the fleet that takes on what other replicas have started or set.

#include "base/codec.h"
#include "base/log.h"
#include "execution/providers/fleet/provider_fleet.h"
#include "execution/providers/remote/outpost.h"

namespace provost {
namespace {

OutpostNote parse_shared_note(const std::string& environment_id, const std::string& text) {
  return from_json_text<OutpostNote>(text, "the note on " + environment_id);
}

// The files that it began with are on one machine only.
bool has_live_base(const EnvironmentSpec& shadow) {
  return shadow.has_host_workspace() && shadow.origin.base_digest.empty();
}

}  // namespace

void ProviderFleet::join_replicas() {
  for (const auto& [name, one] : stations_) {
    commons_->put_first_note(NoteKind::provider_state, name, to_json_text(one->state()));
  }
  follow_states();
  const std::map<std::string, std::string> shared = commons_->notes(NoteKind::outpost);
  for (const auto& [id, outpost] : outposts_) {
    if (!shared.contains(id)) {
      outpost->save_note();
    }
  }
  // An earlier daemon may have stopped in the middle of a take-over.
  std::set<std::string> own;
  for (const auto& [id, is_own] : commons_->standing_environments()) {
    if (is_own) {
      own.insert(id);
    }
  }
  adopt(own);
}

std::set<std::string> ProviderFleet::within_reach(const std::set<std::string>& environment_ids) {
  std::map<std::string, std::set<std::string>> machines;  // by provider
  std::set<std::string> found;
  for (const auto& [id, text] : commons_->notes(NoteKind::outpost)) {
    const OutpostNote note = parse_shared_note(id, text);
    const Station* own = find_station(note.provider);
    if (!environment_ids.contains(id) || own == nullptr || !note.machine ||
        has_live_base(note.shadow)) {
      continue;
    }
    if (const auto [listed, is_new] = machines.try_emplace(note.provider); is_new) {
      try {
        const std::vector<std::string> names = own->engine().list();
        listed->second.insert(names.begin(), names.end());
      } catch (const Error& error) {
        log_line("cannot look at the provider " + note.provider + ": " + error.what());
      }
    }
    if (machines[note.provider].contains(note.machine->name)) {
      found.insert(id);
    }
  }
  return found;
}

void ProviderFleet::adopt(const std::set<std::string>& environment_ids) {
  for (const auto& [id, text] : commons_->notes(NoteKind::outpost)) {
    if (environment_ids.contains(id) && !find_outpost(id)) {
      restore_outpost(id, parse_shared_note(id, text))->save_note();
    }
  }
}

void ProviderFleet::sweep() {
  for (const auto& [name, one] : stations_) {
    one->sweep_soon();
  }
}

void ProviderFleet::follow_states() {
  const std::scoped_lock lock(setting_state_);
  for (const auto& [name, text] : commons_->notes(NoteKind::provider_state)) {
    const auto state = from_json_text<ProviderState>(text, "the state of " + name);
    if (Station* own = find_station(name); own != nullptr && own->state() != state) {
      own->set_state(state);
    }
  }
}

}  // namespace provost
