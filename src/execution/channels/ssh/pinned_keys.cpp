#include "execution/channels/ssh/pinned_keys.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "execution/gateway/ssh/ssh_key.h"

namespace provost {
namespace {

SshKey read_pinned_key(const std::string& line) {
  const std::vector<std::string> words = split(trim(line), ' ');
  const auto blob = words.size() >= 2 ? from_base64(words[1]) : std::nullopt;
  try {
    if (!blob || SshReader(*blob).string() != words[0]) {
      throw Error("expected TYPE BASE64, as in the host's .pub file");
    }
    SshKey key = SshKey::from_public_blob(*blob);
    if (key.public_blob() != *blob) {
      throw Error("expected a plain key, and no certificate");
    }
    return key;
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid,
                in_backticks(line, 40) + " in `host_keys` is no host key: " + error.what());
  }
}

}  // namespace

PinnedKeys::PinnedKeys(const std::vector<std::string>& lines) {
  if (lines.empty()) {
    throw Error(ErrorKind::invalid, "`host_keys` must pin at least one key");
  }
  std::set<std::string> types;
  for (const std::string& line : lines) {
    const SshKey key = read_pinned_key(line);
    blobs_.insert(key.public_blob());
    if (types.emplace(key.strongest_algorithm()).second) {
      algorithms_.append(algorithms_.empty() ? "" : ",").append(key.strongest_algorithm());
      algorithms_.append(key.has_algorithm("rsa-sha2-256") ? ",rsa-sha2-256" : "");
    }
  }
}

}  // namespace provost
