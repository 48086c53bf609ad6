#include "control/identity/key_ring.h"

#include <utility>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"

namespace provost {
namespace {

// What precedes the seed in the PKCS #8 form of every Ed25519 key (RFC 8410).
constexpr std::string_view pkcs8_header{
    "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16};

std::string new_key_file() {
  const std::string key = std::string(pkcs8_header) + random_bytes(SigningKey::seed_size);
  return "-----BEGIN PRIVATE KEY-----\n" + to_base64(key) + "\n-----END PRIVATE KEY-----\n";
}

std::string new_audience_file() {
  return "provost:" + to_hex(random_bytes(16)) + "\n";
}

// The public keys are written last, so they mark a first start that was completed.
std::string read_or_create(const Home& home, const std::string& path, std::string (*create)()) {
  if (std::optional<std::string> text = read_file_if_present(path)) {
    return std::move(*text);
  }
  if (status_of(home.public_keys_file())) {
    throw Error(path + " is missing; restore it, or remove " + home.public_keys_file() +
                " to have a new one made, under which earlier signatures will not verify");
  }
  std::string text = create();
  replace_file_durably(path, text);
  return text;
}

SigningKey open_key(const Home& home, const std::string& name) {
  const std::string path = home.keys_folder() + "/" + name;
  const std::vector<std::string> lines = split(read_or_create(home, path, new_key_file), '\n');
  const std::string key = lines.size() < 2 ? "" : from_base64(trim(lines[1])).value_or("");
  if (!key.starts_with(pkcs8_header) || key.size() != pkcs8_header.size() + SigningKey::seed_size) {
    throw Error(path + " is not an Ed25519 private key in PEM form; restore it from a backup");
  }
  return SigningKey(std::string_view(key).substr(pkcs8_header.size()));
}

// A home from before workload tokens has published only the other keys.
void add_workload_key(const Home& home) {
  constexpr std::size_t earlier_keys = 3;
  const std::string path = home.keys_folder() + "/workloads.pem";
  if (status_of(path)) {
    return;
  }
  const std::optional<std::string> published = read_file_if_present(home.public_keys_file());
  if (published && parse_public_keys(*published, home.public_keys_file()).size() == earlier_keys) {
    replace_file_durably(path, new_key_file());
  }
}

}  // namespace

KeyRing KeyRing::open(const Home& home) {
  make_folders(home.keys_folder());
  SigningKey tickets = open_key(home, "tickets.pem");
  SigningKey receipts = open_key(home, "receipts.pem");
  SigningKey audit = open_key(home, "audit.pem");
  add_workload_key(home);
  SigningKey workloads = open_key(home, "workloads.pem");
  std::string audience(
      trim(read_or_create(home, home.keys_folder() + "/audience", new_audience_file)));

  std::vector public_keys{tickets.public_key(), receipts.public_key(), audit.public_key(),
                          workloads.public_key()};
  const std::string jwks = to_jwks(public_keys) + "\n";
  if (read_file_if_present(home.public_keys_file()) != jwks) {
    replace_file_durably(home.public_keys_file(), jwks);
    sync_folder(home.state_folder);
  }
  return {std::move(tickets),   std::move(receipts),    std::move(audit),
          std::move(workloads), std::move(public_keys), std::move(audience)};
}

}  // namespace provost
