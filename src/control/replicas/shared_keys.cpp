#include "control/replicas/shared_keys.h"

#include <map>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/identity/key_ring.h"
#include "store/postgresql/postgresql.h"

namespace provost {
namespace {

constexpr std::size_t shortest_replica_key = 32;
constexpr std::string_view replica_prefix = "rep_";
constexpr std::size_t replica_id_digits = 16;
constexpr std::string_view keys_context = "the keys of the replicas, version 1";
// The public keys are not among them, since each home derives those.
constexpr auto shared_key_files =
    names("audience", "tickets.pem", "receipts.pem", "audit.pem", "workloads.pem", "sealing.key",
          "passes.key", "gateway-ca.pem");

using KeyFiles = std::map<std::string, std::string>;

SealedKeys seal_keys_of(const Home& home, const SealingKey& key,
                        const std::function<void(const Home&)>& complete) {
  const std::string identity = KeyRing::open(home).audience;
  complete(home);
  KeyFiles files;
  for (const std::string_view name : shared_key_files) {
    files[std::string(name)] = read_file(path_below(home.keys_folder(), name));
  }
  return {identity, key.seal(Secret(to_json_text(files)).reveal(), keys_context)};
}

}  // namespace

SealingKey read_replica_key(const std::string& file) {
  const Secret text(read_file(file, 64 * kibibyte));
  const std::string_view key = trim(without_bom(text.reveal()));
  if (key.size() < shortest_replica_key) {
    throw Error(ErrorKind::invalid, printable(file) +
                                        " must hold at least 32 random characters, such as those "
                                        "of `openssl rand -hex 32`");
  }
  return SealingKey::from_text(key);
}

std::string replica_id_of(const Home& home) {
  const std::string file = home.state_folder + "/replica-id";
  if (!status_of(file)) {
    replace_file_durably(file,
                         std::string(replica_prefix) + to_hex(random_bytes(replica_id_digits / 2)));
  }
  std::string id(trim(read_file(file)));
  if (!id.starts_with(replica_prefix) || id.size() != replica_prefix.size() + replica_id_digits ||
      id.find_first_not_of("0123456789abcdef", replica_prefix.size()) != std::string::npos) {
    throw Error(file +
                " is damaged; write the id there that `provost daemon status` of another "
                "replica shows for this one");
  }
  return id;
}

std::string join_keys(const Home& home, const PostgresqlSettings& database, const SealingKey& key,
                      const std::function<void(const Home&)>& complete) {
  const std::string audience_file = home.keys_folder() + "/audience";
  // Keys that the database never gets must not stay in the home.
  const Home draft{home.state_folder + "/draft"};
  remove_tree(draft.state_folder);
  const SharedKeys shared = share_keys(database, replica_id_of(home), [&] {
    SealedKeys keys = seal_keys_of(status_of(audience_file) ? home : draft, key, complete);
    remove_tree(draft.state_folder);
    return keys;
  });
  const std::optional<Secret> text = key.unseal(shared.text, keys_context);
  if (!text) {
    throw Error(ErrorKind::conflict,
                "`replica.key_file` does not hold the key that the first replica had");
  }
  auto files = from_json_text<KeyFiles>(text->reveal(), "the keys of the replicas");
  if (read_file_if_present(audience_file).value_or(files["audience"]) != files["audience"]) {
    throw Error(ErrorKind::conflict, "the replicas of this database have other keys than " +
                                         home.keys_folder() + "; give this one an empty home");
  }
  make_folders(home.keys_folder());
  for (const std::string_view name : shared_key_files) {
    if (const std::string path = path_below(home.keys_folder(), name); !status_of(path)) {
      replace_file_durably(path, files[std::string(name)]);
    }
  }
  return shared.founder_id;
}

}  // namespace provost
