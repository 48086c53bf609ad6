#include "execution/images/registry_source.h"

#include <algorithm>

#include <re2/re2.h>

#include "base/document.h"
#include "base/encoding.h"
#include "base/text.h"
#include "contract/template.h"
#include "contract/validation.h"
#include "execution/images/web_reply.h"

namespace provost {
namespace {

constexpr int most_redirects = 10;
constexpr std::string_view manifest_types =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";

bool is_same_origin(const http::WebUrl& one, const http::WebUrl& other) {
  return one.is_https == other.is_https && one.address.port == other.address.port &&
         http::equal_ignoring_case(one.address.host, other.address.host);
}

http::WebUrl follow(const http::WebUrl& from, std::string location) {
  location = location.substr(0, location.find('#'));
  const std::string scheme = from.is_https ? "https:" : "http:";
  if (location.starts_with("//")) {
    return http::parse_web_url(scheme + location);
  }
  if (const std::size_t at = location.find_first_of(":/?");
      at != std::string::npos && location[at] == ':') {
    return http::parse_web_url(location);
  }
  if (!location.starts_with('/')) {
    location.insert(0, from.target, 0, from.target.rfind('/', from.target.find('?')) + 1);
  }
  return http::parse_web_url(scheme + "//" + from.address.text() + location);
}

std::string parameter_of(const std::string& challenge, const std::string& name) {
  const RE2 pattern("(?i)[\\s,]" + name + R"re(\s*=\s*(?:"([^"]*)"|([^\s,]*)))re");
  std::string quoted;
  std::string bare;
  RE2::PartialMatch(challenge, pattern, &quoted, &bare);
  return quoted + bare;
}

std::string basic_authorization(const RegistryLogin& login) {
  return "Basic " + to_base64(login.username + ":" + std::string(login.password.reveal()));
}

std::string read_token(const std::string& reply) {
  std::optional<std::string> token;
  try {
    const Document document = json_document(reply, "the reply", Keys::lenient);
    for (const char* key : {"access_token", "token"}) {
      if (const std::optional<Node> found = Node(document).find(key);
          found && !found->text().empty()) {
        token = found->text();
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its message might quote the token
  }
  if (!token || std::ranges::any_of(*token, [](char one) { return one <= ' ' || one > '~'; })) {
    throw Error(ErrorKind::unavailable, "the reply of its token service holds no token");
  }
  return *token;
}

class RegistrySource final : public ImageSource {
 public:
  RegistrySource(ImageReference reference, RegistryAccess access, Facilities& facilities,
                 Leash& leash)
      : reference_(std::move(reference)),
        access_(std::move(access)),
        facilities_(facilities),
        leash_(leash),
        is_plain_(access_.plain_http),
        digest_(reference_.digest) {}

  std::string name() const override { return reference_.text(); }

  // Registries do not count HEAD as a pull.
  std::optional<std::string> identify() override {
    if (digest_.empty()) {
      const Answer answer = ask("HEAD", "manifests/" + reference_.tag);
      const std::string stated = answer.reply->head().field("Docker-Content-Digest").value_or("");
      if (answer.status() != 200 || !is_digest(stated)) {
        return std::nullopt;
      }
      digest_ = stated;
    }
    return reference_.text_with(digest_);
  }

  OciImage describe() override {
    std::string top = get("manifests/" + (digest_.empty() ? reference_.tag : digest_))
                          ->body(largest_image_document);
    if (!digest_.empty() && sha256(top) != digest_) {
      refuse_input("the content of " + digest_ + " does not match its digest");
    }
    return read_image(std::move(top), [&](const BlobLink& link, DocumentKind kind) {
      return get((kind == DocumentKind::manifest ? "manifests/" : "blobs/") + link.digest)
          ->body(largest_image_document);
    });
  }

  void read_layer(const BlobLink& layer, const ByteSink& sink) override {
    get("blobs/" + layer.digest)->read_body(sink);
  }

 private:
  struct Answer {
    std::unique_ptr<WebReply> reply;
    http::WebUrl url;  // where redirects have led

    int status() const { return reply->head().status; }
  };

  std::unique_ptr<WebReply> get(const std::string& path) {
    Answer answer = ask("GET", path);
    require_success(answer, path);
    return std::move(answer.reply);
  }

  void require_success(const Answer& answer, const std::string& what) const {
    const int status = answer.status();
    if (status == 200) {
      return;
    }
    const std::string fact = answer.url.address.text() + " answered " + std::to_string(status) +
                             " " + std::string(http::reason_phrase(status)) + " for " + what;
    if (status == 401 || status == 403) {
      throw Error(ErrorKind::forbidden,
                  fact + (has_logged_in_ ? "; the login was refused, or may not read this image"
                                         : "; either there is no such image, or it needs a login "
                                           "under `registries` in config.yaml"));
    }
    if (status == 404) {
      throw Error(ErrorKind::not_found, fact);
    }
    throw Error(status == 429 || status >= 500 ? ErrorKind::unavailable : ErrorKind::invalid, fact);
  }

  // A token may expire between two layers, so each request may log in once.
  Answer ask(const std::string& method, const std::string& path) {
    Answer answer = ask_registry(method, path);
    if (answer.status() == 401 && is_same_origin(answer.url, url_of(path)) &&
        log_in(answer.reply->head().field("WWW-Authenticate").value_or(""))) {
      return ask_registry(method, path);
    }
    return answer;
  }

  Answer ask_registry(const std::string& method, const std::string& path) {
    const std::string_view accepted = path.starts_with("manifests/") ? manifest_types : "*/*";
    try {
      return send(method, url_of(path), accepted, authorization_);
    } catch (const PlainOnly&) {
      if (is_plain_ || has_answered_) {
        throw;
      }
    }
    is_plain_ = true;
    return send(method, url_of(path), accepted, authorization_);
  }

  http::WebUrl url_of(const std::string& path) const {
    return http::parse_web_url((is_plain_ ? "http://" : "https://") + access_.server + "/v2/" +
                               reference_.repository + "/" + path);
  }

  Answer send(const std::string& method, const http::WebUrl& first, std::string_view accepted,
              const std::string& authorization) {
    WebRequest request{.method = method, .url = first, .may_be_plain = access_.plain_http};
    for (int redirects = 0; redirects <= most_redirects; ++redirects) {
      request.fields = {{"Accept", std::string(accepted)}};
      if (!authorization.empty() && is_same_origin(request.url, first)) {
        request.fields.push_back({"Authorization", authorization});
      }
      request.may_be_private =
          access_.is_configured || (access_.is_owners_choice && (!has_answered_ || is_private_));
      auto reply = std::make_unique<WebReply>(request, facilities_, leash_);
      if (!std::exchange(has_answered_, true)) {
        is_private_ = reply->is_from_private_address();
      }
      const std::optional<std::string> location = reply->head().field("Location");
      if (reply->head().status / 100 != 3 || !location) {
        return {std::move(reply), request.url};
      }
      request.url = follow(request.url, *location);
    }
    refuse_input("it redirects more than " + count_of(most_redirects, "time"));
  }

  // False if there is nothing more to try.
  bool log_in(const std::string& challenges) {
    const std::optional<RegistryLogin> login = access_.login();
    has_logged_in_ = login.has_value();
    const std::string basic = login ? basic_authorization(*login) : "";
    static const RE2 bearer(R"((?i)(?:^|,)\s*bearer(\s.*))");
    if (std::string parameters; RE2::PartialMatch(challenges, bearer, &parameters)) {
      authorization_ = "Bearer " + fetch_token(parameters, basic);
      return true;
    }
    return std::exchange(authorization_, basic) != basic;
  }

  std::string fetch_token(const std::string& parameters, const std::string& basic) {
    http::Fields query{{"scope", "repository:" + reference_.repository + ":pull"}};
    if (std::string service = parameter_of(parameters, "service"); !service.empty()) {
      query.push_back({"service", std::move(service)});
    }
    http::WebUrl url = http::parse_web_url(parameter_of(parameters, "realm"));
    const char joint = url.target.find('?') == std::string::npos ? '?' : '&';
    url.target += joint + http::with_query("", query).substr(1);
    const Answer answer = send("GET", url, http::json_type, basic);
    require_success(answer, "a token");
    return read_token(answer.reply->body(mebibyte));
  }

  ImageReference reference_;
  RegistryAccess access_;
  Facilities& facilities_;
  Leash& leash_;

  bool is_plain_;
  bool has_answered_ = false;
  bool is_private_ = false;
  bool has_logged_in_ = false;
  std::string authorization_;
  std::string digest_;  // of what the reference names, which may be an index
};

}  // namespace

std::unique_ptr<ImageSource> open_registry_source(ImageReference reference, RegistryAccess access,
                                                  Facilities& facilities, Leash& leash) {
  return std::make_unique<RegistrySource>(std::move(reference), std::move(access), facilities,
                                          leash);
}

}  // namespace provost
