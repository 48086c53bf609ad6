#include "execution/images/image_reference.h"

#include <re2/re2.h>

#include "base/text.h"
#include "contract/template.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_repository = 255;

// Takes off the end of `text` from `at` on, and returns that without its first letter.
std::string cut(std::string_view& text, std::size_t at) {
  std::string end(text.substr(at + 1));
  text = text.substr(0, at);
  return end;
}

bool starts_with_host(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('/'));
  return first != name && (first == "localhost" || first.find_first_of(".:") != first.npos);
}

// As the distribution specification has them.
bool has_valid_parts(const ImageReference& reference) {
  static const RE2 registry(R"(([a-z0-9]([a-z0-9._-]*[a-z0-9])?|\[[0-9a-f:.]+\])(:[0-9]{1,5})?)");
  static const RE2 repository(R"([a-z0-9]+((\.|_|__|-+|/)[a-z0-9]+)*)");
  static const RE2 tag(R"(\w[\w.-]{0,127})");
  return RE2::FullMatch(reference.registry, registry) &&
         reference.repository.size() <= longest_repository &&
         RE2::FullMatch(reference.repository, repository) && RE2::FullMatch(reference.tag, tag);
}

}  // namespace

ImageReference ImageReference::parse(std::string_view text, std::string_view default_registry) {
  constexpr std::string_view transport = "docker://";
  std::string_view name = text.substr(text.starts_with(transport) ? transport.size() : 0);
  ImageReference reference{.tag = "latest"};
  if (const std::size_t at = name.find('@'); at != name.npos) {
    reference.digest = cut(name, at);
    if (!is_digest(reference.digest)) {
      // The text is not quoted, since it may hold a password.
      refuse_input(
          "in an image, `@` must be followed by sha256: and 64 hex digits; a registry's "
          "credentials go in config.yaml");
    }
  }
  if (const std::size_t at = name.find_last_of(":/"); at != name.npos && name[at] == ':') {
    reference.tag = cut(name, at);
  }
  std::string whole(name);
  if (!starts_with_host(name)) {
    if (default_registry.empty()) {
      refuse_input("the image " + in_backticks(text) +
                   " names no registry and is no path; write HOST/NAME or ./PATH, or set "
                   "`default_registry` in config.yaml");
    }
    const bool takes_prefix = name.find('/') == name.npos;
    const std::size_t end = takes_prefix ? default_registry.npos : default_registry.find('/');
    whole = std::string(default_registry.substr(0, end)) + "/" + whole;
  }
  const std::size_t slash = whole.find('/');
  reference.registry = lower_case(whole.substr(0, slash));
  reference.repository = whole.substr(slash + 1);
  if (!has_valid_parts(reference)) {
    refuse_input("the image " + in_backticks(text) +
                 " is not HOST[:PORT]/NAME[:TAG][@DIGEST], with NAME in lower case");
  }
  if (!reference.digest.empty()) {
    reference.tag.clear();
  }
  return reference;
}

std::string ImageReference::text() const {
  return digest.empty() ? registry + "/" + repository + ":" + tag : text_with(digest);
}

std::string ImageReference::text_with(const std::string& other_digest) const {
  return registry + "/" + repository + "@" + other_digest;
}

}  // namespace provost
