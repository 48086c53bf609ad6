#include "harness/e2b/egress/secrets.h"

#include <algorithm>
#include <cctype>

#include "base/encoding.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/validation.h"
#include "control/environments/description.h"
#include "control/secrets/redaction/redactor.h"
#include "control/secrets/secret_store.h"
#include "harness/administration.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandboxes.h"
#include "harness/harness.h"
#include "harness/living/environments.h"

namespace provost::e2b {
namespace {

// A variable's name, as the store and policy have it: `openai-key` is OPENAI_KEY.
std::string stored_name_of(const std::string& name) {
  constexpr std::size_t longest_name = 127;
  if (name.empty() || name.size() > longest_name || name.starts_with("sec_") ||
      name.starts_with("v2.") ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string::npos) {
    refuse_input(
        "a secret's name must be 1 to 127 letters, digits or _ - . and must not start with "
        "`sec_` or `v2.`");
  }
  std::string stored = name.front() >= '0' && name.front() <= '9' ? "_" : "";
  for (const char letter : name) {
    stored += letter == '-' || letter == '.' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return stored;
}

void validate_secret_metadata(Parts& parts, const Identity& caller, const SecretChange& change) {
  const SecretMetadata metadata = change.metadata.value_or(SecretMetadata());
  validate_count(metadata.size(), 32, "keys of metadata");
  const SharedPatterns secrets = parts.services.secrets.patterns(caller.tenant);
  std::size_t bytes = 0;
  for (const auto& [key, value] : metadata) {
    for (const std::string& text : {key, value}) {
      if ((change.value.size() >= shortest_secret &&
           text.find(change.value) != std::string::npos) ||
          (secrets && redact(secrets, text) != text)) {
        refuse_input("the metadata holds the value of a secret, and would be stored");
      }
    }
    validate_text(key, 128, "a key of the metadata");
    validate_text(value, kibibyte, "the metadata " + in_backticks(key));
    bytes += key.size() + value.size();
  }
  validate_count(bytes, 8 * kibibyte, "bytes of metadata");
}

void require_admin(const Identity& caller) {
  if (!is_administrator(caller)) {
    throw Error(ErrorKind::forbidden,
                "only an admin's key may change secrets; `provost token create --role admin` makes "
                "one");
  }
}

SecretInfo store_secret(Parts& parts, const Identity& caller, SecretInfo info,
                        const SecretRequest& request) {
  const SecretRecord stored = parts.administration.set_secret(caller, request);
  if (info.secret_id.empty()) {
    info.secret_id = stored.secret_id;
    info.created_at = stored.created_at;
  }
  info.stored_id = stored.secret_id;
  info.updated_at = stored.created_at;
  parts.objects.put(caller.tenant, info.stored_name, info);
  return info;
}

// Each asks policy anew as its own subject, whose ticket binds the secret as it is now. Where that
// fails, the old value is refused all the same.
void update_holders(Parts& parts, const Sandboxes& sandboxes, const Identity& caller,
                    const std::string& name, const EnvironmentUpdate& update) {
  for (const Sandbox& sandbox : sandboxes.list(caller)) {
    const EnvironmentRecord& environment = *sandbox.environment;
    if (std::ranges::count(environment.spec.grants.secret_names(), name) == 0 ||
        (sandbox.is_paused() && update.revoke.empty())) {
      continue;
    }
    try {
      parts.harness.environments().update(owner_of(environment), environment.environment_id,
                                          update);
    } catch (const Error& error) {
      log_line("cannot tell the sandbox " + sandbox.id() + " of the change to the secret " + name +
               ": " + error.what());
    }
  }
}

}  // namespace

std::string SecretInfo::placeholder() const {
  return std::string(secret_reference) + (random_mark.empty() ? name : "v2." + random_mark) + "}";
}

SecretIndex::SecretIndex(Parts& parts, const std::string& tenant) {
  std::map<std::string, SecretInfo> known;
  for (const SecretInfo& info : parts.objects.list<SecretInfo>(tenant)) {
    known.emplace(info.stored_name, info);
  }
  for (const ListedSecret& listed : parts.services.secrets.list(tenant)) {
    const SecretRecord& stored = listed.record;
    if (listed.damage) {
      continue;
    }
    const SecretInfo made_up{.secret_id = stored.secret_id,
                             .name = lower_case(stored.name),
                             .stored_name = stored.name,
                             .stored_id = stored.secret_id,
                             .created_at = stored.created_at};
    SecretInfo& info = all_.emplace_back(known.try_emplace(stored.name, made_up).first->second);
    info.version += info.stored_id == stored.secret_id ? 0 : 1;
    info.updated_at = stored.created_at;
  }
}

// Names in the store may differ only in case.
const SecretInfo* SecretIndex::named(const std::string& name) const {
  auto found = std::ranges::find(all_, name, &SecretInfo::stored_name);
  if (found == all_.end()) {
    found = std::ranges::find(all_, lower_case(name), &SecretInfo::name);
  }
  return found == all_.end() ? nullptr : &*found;
}

const SecretInfo& SecretIndex::find(const std::string& reference) const {
  const auto by_id = std::ranges::find(all_, reference, &SecretInfo::secret_id);
  const SecretInfo* found = by_id == all_.end() ? named(reference) : &*by_id;
  if (found == nullptr) {
    throw Error(ErrorKind::not_found, "there is no secret " + in_backticks(reference, 140));
  }
  return *found;
}

const SecretInfo& SecretIndex::resolve(const std::string& placeholder) const {
  const std::string name =
      placeholder.substr(secret_reference.size(), placeholder.size() - secret_reference.size() - 1);
  if (const SecretInfo* found = named(name); found != nullptr && found->random_mark.empty()) {
    return *found;
  }
  const auto found = std::ranges::find(all_, placeholder, &SecretInfo::placeholder);
  if (found == all_.end()) {
    refuse_input(in_backticks(placeholder, 160) +
                 " stands for no secret; one with a randomized placeholder is not found by name");
  }
  return *found;
}

SecretInfo create_secret(Parts& parts, const Identity& caller, const SecretChange& change) {
  require_admin(caller);
  validate_secret_metadata(parts, caller, change);
  SecretInfo info{.name = lower_case(change.name),
                  .metadata = change.metadata.value_or(SecretMetadata())};
  info.stored_name = stored_name_of(info.name);
  if (change.is_randomized.value_or(false)) {
    info.random_mark = to_hex(random_bytes(16));
  }
  const std::scoped_lock lock(parts.changing_secrets);
  for (const ListedSecret& other : parts.services.secrets.list(caller.tenant)) {
    if (lower_case(other.record.name) == lower_case(info.stored_name)) {
      throw Error(ErrorKind::conflict, "the secret " + info.name + " already exists as " +
                                           other.record.name + "; update it, or destroy it first");
    }
  }
  const SecretRequest request{
      .name = info.stored_name, .value = change.value, .binding = {.hosts_by_policy = true}};
  return store_secret(parts, caller, std::move(info), request);
}

SecretInfo update_secret(Parts& parts, const Sandboxes& sandboxes, const Identity& caller,
                         const std::string& reference, const SecretChange& change) {
  require_admin(caller);
  validate_secret_metadata(parts, caller, change);
  std::unique_lock lock(parts.changing_secrets);
  SecretInfo info = SecretIndex(parts, caller.tenant).find(reference);
  const std::optional<SecretRecord> old =
      parts.services.secrets.find(caller.tenant, info.stored_name);
  if (!old) {
    throw Error(ErrorKind::not_found, "the secret " + info.name + " has just been removed");
  }
  SecretRequest request{.name = info.stored_name, .value = change.value, .binding = old->binding};
  if (old->expires_at) {
    request.ttl = std::chrono::ceil<Duration>(*old->expires_at - now());
    if (*request.ttl <= Duration::zero()) {
      refuse_input("the secret " + info.name + " has expired; `provost secret set` stores it anew");
    }
  }
  ++info.version;
  info.metadata = change.metadata.value_or(info.metadata);
  info = store_secret(parts, caller, info, request);
  lock.unlock();
  update_holders(parts, sandboxes, caller, info.stored_name, {});
  return info;
}

void destroy_secret(Parts& parts, const Sandboxes& sandboxes, const Identity& caller,
                    const std::string& reference) {
  require_admin(caller);
  std::unique_lock lock(parts.changing_secrets);
  const std::string name = SecretIndex(parts, caller.tenant).find(reference).stored_name;
  parts.administration.remove_secret(caller, std::nullopt, name);
  parts.objects.erase<SecretInfo>(caller.tenant, name);
  lock.unlock();
  update_holders(parts, sandboxes, caller, name, {.revoke = {name}});
}

}  // namespace provost::e2b
