#include "store/s3/signature.h"

#include <algorithm>

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/document.h"
#include "base/encoding.h"
#include "base/enum_names.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/http/url.h"
#include "base/text.h"

namespace provost {
namespace {

std::string keyed_hash(std::string_view key, std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), unsigned_bytes(bytes),
           bytes.size(), writable_bytes(hash), nullptr) == nullptr) {
    throw Error("cannot sign a request to S3");
  }
  return hash;
}

std::string hash_in_hex(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return to_hex(hash.raw_digest());
}

// As in "20260131T093000Z".
std::string compact_time(Time time) {
  std::string text = format_time(time);
  text.resize(text.find('.'));
  std::erase_if(text, [](char letter) { return letter == '-' || letter == ':'; });
  return text + "Z";
}

}  // namespace

S3Credentials S3Credentials::read(const std::string& file) {
  const std::string text = read_file(file);
  try {
    const Document document = yaml_document(text, file);
    const Node root(document);
    root.allow_only(names("access_key_id", "secret_access_key", "session_token"));
    const std::optional<Node> token = root.find("session_token");
    return {root.at("access_key_id").text(), root.at("secret_access_key").text(),
            token ? token->text() : ""};
  } catch (const Error&) {
    throw Error(printable(file) +
                " must be YAML or JSON with `access_key_id`, `secret_access_key` and at most a "
                "`session_token`");
  }
}

http::Fields signed_fields(const S3Request& request, const S3Credentials& credentials,
                           const std::string& region, Time time) {
  const std::string moment = compact_time(time);
  const std::string body_hash = hash_in_hex(request.body);
  http::Fields fields = request.fields;
  fields.push_back({"x-amz-content-sha256", body_hash});
  fields.push_back({"x-amz-date", moment});
  if (!credentials.session_token.empty()) {
    fields.push_back({"x-amz-security-token", credentials.session_token});
  }
  std::ranges::sort(fields, {}, &http::Field::name);
  std::string lines;
  std::vector<std::string> field_names;
  for (const http::Field& field : fields) {
    lines.append(field.name).append(":").append(field.value).append("\n");
    field_names.push_back(field.name);
  }
  const std::string covered = join(field_names, ";");
  const std::string query = http::with_query("", request.query).erase(0, 1);
  const std::vector<std::string> canonical{
      std::string(request.method), request.path, query, lines, covered, body_hash};

  const std::vector<std::string> scope{moment.substr(0, moment.find('T')), region, "s3",
                                       "aws4_request"};
  std::string key = "AWS4" + credentials.secret_access_key;
  for (const std::string& part : scope) {
    key = keyed_hash(key, part);
  }
  const std::vector<std::string> statement{"AWS4-HMAC-SHA256", moment, join(scope, "/"),
                                           hash_in_hex(join(canonical, "\n"))};
  fields.push_back(
      {"authorization", "AWS4-HMAC-SHA256 Credential=" + credentials.access_key_id + "/" +
                            join(scope, "/") + ",SignedHeaders=" + covered +
                            ",Signature=" + to_hex(keyed_hash(key, join(statement, "\n")))});
  return fields;
}

}  // namespace provost
