#include "harness/e2b/inside/signed_urls.h"

#include <climits>

#include "base/encoding.h"
#include "base/hash.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/sandbox_book.h"

namespace provost::e2b {
namespace {

std::string signature_of(const SignedUrl& url, const std::string& pass) {
  Sha256 hash;
  hash.update(url.path + (url.writes ? ":write:" : ":read:") + url.user + ":" + pass);
  hash.update(url.expires_at ? ":" + std::to_string(*url.expires_at) : "");
  const std::string digits = to_base64(hash.raw_digest());
  return "v1_" + digits.substr(0, digits.find('='));
}

}  // namespace

Signer find_signer(const Parts& parts, const SandboxBook& book, const SignedUrl& url) {
  const auto second = std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count();
  if (url.expires_at && *url.expires_at < static_cast<std::uint64_t>(second)) {
    throw Error(ErrorKind::unauthenticated, "the signature has expired");
  }
  // Or the same text could be read as another path and another user.
  if (url.user.find(':') != std::string::npos) {
    throw Error(ErrorKind::unauthenticated, "the user of a signed URL cannot have a colon");
  }
  // Anybody can ask, and these are hashed for each pass.
  if (url.path.size() > PATH_MAX || url.user.size() > NAME_MAX) {
    throw Error(ErrorKind::unauthenticated, "the path or the user of the signed URL is too long");
  }
  for (const std::shared_ptr<const SandboxRecord>& record : book.all_records()) {
    const std::string object = pass_object(record->sandbox_id);
    for (const std::string& token_id : record->token_ids) {
      const std::string pass = parts.passes.issue(token_id, object);
      if (is_same_secret(url.signature, signature_of(url, pass))) {
        return {parts.passes.redeem(pass, object), record->sandbox_id};
      }
    }
  }
  throw Error(ErrorKind::unauthenticated,
              "the signature is not for this path, user and method, or its sandbox is gone");
}

}  // namespace provost::e2b
