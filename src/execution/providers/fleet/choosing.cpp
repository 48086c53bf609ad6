// The fleet's providers: which there are, and which one an environment gets.

#include <fmt/format.h>

#include "base/codec.h"
#include "base/text.h"
#include "execution/providers/fleet/needs.h"
#include "execution/providers/fleet/provider_fleet.h"
#include "execution/providers/remote/outpost.h"

namespace provost {

Station* ProviderFleet::find_station(const std::string& provider) const {
  const auto found = stations_.find(provider);
  return found == stations_.end() ? nullptr : found->second.get();
}

Station& ProviderFleet::station(const std::string& provider) const {
  if (Station* found = find_station(provider)) {
    return *found;
  }
  if (provider == local_provider_name) {
    throw Error(ErrorKind::invalid,
                "the provider `local` holds the files of all others, and is always active");
  }
  std::string known = in_backticks(local_provider_name);
  for (const auto& [other, one] : stations_) {
    known.append(", ").append(in_backticks(other));
  }
  throw Error(ErrorKind::not_found,
              "there is no provider " + in_backticks(provider) + "; there is " + known);
}

ProviderDescriptor ProviderFleet::descriptor(const std::string& provider) const {
  if (provider != local_provider_name) {
    return station(provider).descriptor();
  }
  ProviderDescriptor local = local_descriptor();
  const std::shared_ptr<const OperatorSettings> settings = operators_();
  for (const auto& [kind, slots] : settings->devices) {
    local.device_kinds.push_back(kind);
  }
  return local;
}

std::vector<ProviderDescriptor> ProviderFleet::descriptors() const {
  std::vector<ProviderDescriptor> all{descriptor(std::string(local_provider_name))};
  for (const ProviderSettings& provider : settings_.providers) {
    all.push_back(descriptor(provider.name));
  }
  return all;
}

ProviderDescriptor ProviderFleet::inspect(const std::string& provider) {
  ProviderDescriptor found = descriptor(provider);
  Station* own = find_station(provider);
  if (own != nullptr && found.state != ProviderState::left) {
    try {
      found.residue = own->residue();
    } catch (const Error& error) {
      found.problem = error.what();
    }
  }
  for (const std::string& id : list()) {
    const std::shared_ptr<Outpost> outpost = find_outpost(id);
    const OutpostNote note = outpost ? outpost->note() : OutpostNote();
    if (own == nullptr ? !outpost && id.starts_with("env_")
                       : note.provider == provider && note.machine) {
      found.environments.push_back(id);
    }
  }
  std::ranges::sort(found.environments);
  return found;
}

std::string ProviderFleet::default_image(const std::string& provider) const {
  const Station* own = find_station(provider);
  return own == nullptr ? "" : own->settings().image;
}

std::vector<std::string> ProviderFleet::unmet_by(const std::string& provider,
                                                 const EnvironmentSpec& spec,
                                                 Isolation least) const {
  const ProviderDescriptor described = descriptor(provider);
  return unmet_needs(spec, least, described,
                     described.type == "hosted" || !default_image(provider).empty());
}

void ProviderFleet::place(EnvironmentSpec& spec, Isolation least, bool is_living) {
  if (spec.provider.empty() && !stations_.empty()) {
    std::string chosen;
    for (const std::string& provider : settings_.order) {
      if (!unmet_by(provider, spec, least).empty() ||
          (is_living && !descriptor(provider).has(Feature::living))) {
        continue;
      }
      const Station* own = find_station(provider);
      if (own == nullptr || (own->state() == ProviderState::active && own->is_healthy())) {
        chosen = provider;
        break;
      }
      // What stands in for it must be as strong. If nothing does, the first that is active is
      // tried.
      least = own->settings().isolation;
      if (chosen.empty() || (own->state() == ProviderState::active &&
                             station(chosen).state() != ProviderState::active)) {
        chosen = provider;
      }
    }
    spec.provider = chosen;
    // One that the order leaves out is used only by name.
    if (chosen.empty() && std::ranges::count(settings_.order, local_provider_name) == 0) {
      spec.provider = settings_.order.front();
    }
  }
  if (const Station* own = find_station(spec.provider)) {
    spec.isolation = std::max(spec.isolation, own->settings().isolation);
  }
}

void ProviderFleet::require_fit(const EnvironmentSpec& spec) const {
  if (spec.is_local() && (stations_.empty() || spec.isolation == Isolation::container)) {
    return;  // it says more of what it lacks itself
  }
  try {
    descriptor(spec.provider_name());
  } catch (const Error& error) {
    throw Error(ErrorKind::unsupported, error.what());
  }
  const std::vector<std::string> unmet = unmet_by(spec.provider_name(), spec, spec.isolation);
  if (!unmet.empty()) {
    throw Error(
        ErrorKind::unsupported,
        fmt::format("the provider `{}` lacks {}; `provost provider list` shows what each has",
                    spec.provider_name(), join(unmet, " and ")));
  }
}

void ProviderFleet::place_check(EnvironmentSpec& spec) const {
  const Station* own = find_station(spec.provider);
  if (const auto* hosted =
          own == nullptr ? nullptr : std::get_if<HostedSettings>(&own->settings().engine)) {
    spec.provider = hosted->checks_on;
    spec.isolation = descriptor(spec.provider).isolation;
  }
}

void ProviderFleet::set_state(const std::string& provider, ProviderState state) {
  Station& own = station(provider);
  const std::scoped_lock lock(setting_state_);
  if (commons_ != nullptr) {
    commons_->put_note(NoteKind::provider_state, provider, to_json_text(state));
  }
  own.set_state(state);
}

std::optional<std::pair<FilesDigest, FilesDigest>> ProviderFleet::export_digests(
    const std::string& environment_id) {
  const std::shared_ptr<Outpost> outpost = find_outpost(environment_id);
  const OutpostNote note = outpost ? outpost->note() : OutpostNote();
  return note.held && note.exported ? std::optional(std::pair(*note.held, *note.exported))
                                    : std::nullopt;
}

ProviderHoldings ProviderFleet::holdings_of(const std::string& provider, bool drops_systems) {
  MachineEngine& engine = station(provider).engine();
  return {engine.list(), engine.systems(drops_systems), engine.copies()};
}

}  // namespace provost
