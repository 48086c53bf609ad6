#include "execution/images/oci_image.h"

#include <algorithm>
#include <set>

#include <climits>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "contract/template.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr int deepest_index = 4;

std::string text_at(const Node& node, std::string_view key) {
  const std::optional<Node> found = node.find(key);
  return found ? found->text() : "";
}

std::vector<Node> items_at(const Node& node, std::string_view key) {
  const std::optional<Node> found = node.find(key);
  return found ? found->items() : std::vector<Node>();
}

std::string read_digest(const Node& node) {
  std::string digest = node.text();
  if (!is_digest(digest)) {
    node.refuse("is no SHA-256 digest");
  }
  return digest;
}

BlobLink read_link(const Node& node, std::uint64_t largest) {
  BlobLink link{read_digest(node.at("digest")),
                static_cast<std::uint64_t>(node.at("size").integer(0, INT64_MAX))};
  if (link.size > largest) {
    throw Error(ErrorKind::too_large,
                link.digest + " is larger than the limit of " + format_size(largest));
  }
  return link;
}

std::string read_checked(const Node& descriptor, DocumentKind kind, const DocumentReader& read) {
  const BlobLink link = read_link(descriptor, largest_image_document);
  std::string bytes = read(link, kind);
  BlobCheck check(link);
  check.add(bytes);
  check.finish();
  return bytes;
}

std::string list_of(const std::set<std::string>& names) {
  return abbreviate(printable(join(std::vector(names.begin(), names.end()), ", ")), 400);
}

std::string own_platform() {
  return "linux/" + std::string(own_architecture());
}

std::string platform_of(const Node& node) {
  return text_at(node, "os") + "/" + text_at(node, "architecture");
}

// Of several variants, the baseline runs on every processor of the architecture.
Node choose_platform(const std::vector<Node>& entries) {
  std::optional<Node> fitting;
  std::set<std::string> platforms;
  for (const Node& entry : entries) {
    const std::optional<Node> platform = entry.find("platform");
    if (platform && platform_of(*platform) != own_platform()) {
      platforms.insert(platform_of(*platform));
      continue;
    }
    const std::string variant = platform ? text_at(*platform, "variant") : "";
    if (platform && (variant.empty() || variant == "v1" || variant == "v8")) {
      return entry;
    }
    fitting = fitting.value_or(entry);
  }
  if (!fitting) {
    throw Error(ErrorKind::unsupported, "it has no image for " + own_platform() +
                                            (platforms.empty() ? "" : ", only for ") +
                                            list_of(platforms));
  }
  return *fitting;
}

void read_settings(const Node& settings, SystemImage& system) {
  for (const Node& item : items_at(settings, "Env")) {
    const std::string variable = item.text();
    if (const std::size_t sign = variable.find('='); sign != std::string::npos) {
      system.env[variable.substr(0, sign)] = variable.substr(sign + 1);
    }
  }
  system.user = text_at(settings, "User");
  system.cwd = text_at(settings, "WorkingDir");
  if (!system.cwd.empty() && !system.cwd.starts_with('/')) {
    system.cwd.insert(0, "/");
  }
  validate_variables(system.env);
  validate_text(system.user, 256, "its user");
  validate_text(system.cwd, PATH_MAX - 1, "its working folder");
}

OciImage assemble(const std::string& digest, std::string_view config, std::vector<BlobLink> blobs) {
  if (blobs.size() > most_layers) {
    throw Error(ErrorKind::too_large, "it has more than " + count_of(most_layers, "layer"));
  }
  const Document document = json_document(config, "its configuration", Keys::lenient);
  const Node root(document);
  const std::optional<Node> files = root.find("rootfs");
  if (!files) {
    refuse_input("it is no container image: its configuration has no `rootfs`");
  }
  if (root.find("os") && root.find("architecture") && platform_of(root) != own_platform()) {
    throw Error(ErrorKind::unsupported, "it is for " + in_backticks(platform_of(root)) +
                                            ", and this machine is " + own_platform());
  }
  OciImage image{{.digest = digest, .image_digest = digest}, std::move(blobs)};
  for (const Node& item : items_at(*files, "diff_ids")) {
    image.system.layers.push_back(read_digest(item));
  }
  if (image.system.layers.size() != image.blobs.size()) {
    refuse_input("its manifest and its configuration disagree on the number of layers");
  }
  if (const std::optional<Node> settings = root.find("config")) {
    read_settings(*settings, image.system);
  }
  return image;
}

OciImage read_manifest(const std::string& digest, const Node& manifest,
                       const DocumentReader& read) {
  if (manifest.find("fsLayers")) {
    throw Error(ErrorKind::unsupported,
                "it has a Docker manifest of schema 1; push it again with a current tool");
  }
  std::vector<BlobLink> blobs;
  for (const Node& layer : items_at(manifest, "layers")) {
    if (const std::string type = text_at(layer, "mediaType");
        type.ends_with("+encrypted") || (!type.empty() && type.find("tar") == std::string::npos)) {
      throw Error(ErrorKind::unsupported, "it has a layer of the type " + in_backticks(type) +
                                              ", which is no tar archive that can be read");
    }
    blobs.push_back(read_link(layer, largest_layer));
  }
  return assemble(digest, read_checked(manifest.at("config"), DocumentKind::config, read),
                  std::move(blobs));
}

// Docker writes "host/library/app:1" for what people call "app:1", "app" or "1".
bool answers_to(const std::string& name, const std::string& tag) {
  const auto fits = [&](const std::string& end) { return ("/" + name).ends_with("/" + end); };
  return fits(tag) || fits(tag + ":latest") || name.ends_with(":" + tag);
}

using Namer = std::function<std::vector<std::string>(const Node&)>;

std::vector<Node> choose_tag(const std::vector<Node>& entries, const std::string& tag,
                             const Namer& names_in) {
  std::vector<Node> exact;
  std::vector<Node> similar;
  std::set<std::string> all_names;
  const std::string wanted = tag.empty() ? "latest" : tag;
  for (const Node& entry : entries) {
    const std::vector<std::string> names = names_in(entry);
    all_names.insert(names.begin(), names.end());
    if (std::ranges::count(names, wanted) > 0) {
      exact.push_back(entry);
    } else if (std::ranges::any_of(names, [&](auto& name) { return answers_to(name, wanted); })) {
      similar.push_back(entry);
    }
  }
  if (entries.empty()) {
    refuse_input("it holds no image");
  }
  if (!exact.empty() || !similar.empty()) {
    return exact.empty() ? similar : exact;
  }
  if (tag.empty()) {
    return entries;
  }
  throw Error(ErrorKind::not_found, "it has no tag " + in_backticks(tag) +
                                        (all_names.empty() ? "" : "; it has ") +
                                        list_of(all_names));
}

[[noreturn]] void refuse_choice(const std::vector<Node>& entries, const Namer& names_in) {
  std::set<std::string> names;
  for (const Node& entry : entries) {
    std::ranges::move(names_in(entry), std::inserter(names, names.end()));
  }
  refuse_input("it holds several images; add `:TAG` to choose one" +
               (names.empty() ? "" : " of " + list_of(names)));
}

std::vector<std::string> annotated_names(const Node& entry) {
  std::vector<std::string> names;
  const std::optional<Node> annotations = entry.find("annotations");
  for (const char* key : {"org.opencontainers.image.ref.name", "io.containerd.image.name"}) {
    if (const std::optional<Node> name = annotations ? annotations->find(key) : std::nullopt) {
      names.push_back(name->text());
    }
  }
  return names;
}

std::vector<std::string> saved_names(const Node& entry) {
  std::vector<std::string> names;
  for (const Node& name : items_at(entry, "RepoTags")) {
    names.push_back(name.text());
  }
  return names;
}

}  // namespace

void BlobCheck::add(std::string_view bytes) {
  size_ += bytes.size();
  const std::uint64_t most = link_.digest.empty() ? largest_layer : link_.size;
  if (size_ > most) {
    refuse_input(printable(link_.digest + link_.path) + " is longer than " +
                 count_of(most, "byte"));
  }
  if (!link_.digest.empty()) {
    hash_.update(bytes);
  }
}

void BlobCheck::finish() const {
  if (!link_.digest.empty() && (size_ != link_.size || hash_.hash() != link_.digest)) {
    refuse_input("the content of " + link_.digest + " does not match its digest or its size");
  }
}

OciImage read_image(std::string manifest_or_index, const DocumentReader& read) {
  for (int depth = 0; depth <= deepest_index; ++depth) {
    const Document document = json_document(manifest_or_index, "its manifest", Keys::lenient);
    const Node root(document);
    const std::optional<Node> entries = root.find("manifests");
    if (!entries) {
      return read_manifest(sha256(manifest_or_index), root, read);
    }
    if (root.find("layers")) {
      refuse_input("its manifest is an index as well, so tools would disagree on what it holds");
    }
    manifest_or_index =
        read_checked(choose_platform(entries->items()), DocumentKind::manifest, read);
  }
  refuse_input("its indexes are nested more than " + std::to_string(deepest_index) + " deep");
}

OciImage read_layout_image(std::string_view index, const std::string& tag,
                           const DocumentReader& read) {
  const Document document = json_document(index, "index.json", Keys::lenient);
  const std::vector<Node> entries =
      choose_tag(items_at(Node(document), "manifests"), tag, annotated_names);
  const auto is_same_choice = [&](const Node& entry) {
    const Node& first = entries.front();
    return text_at(entry, "digest") == text_at(first, "digest") ||
           (entry.find("platform") && annotated_names(entry) == annotated_names(first));
  };
  if (!std::ranges::all_of(entries, is_same_choice)) {
    refuse_choice(entries, annotated_names);
  }
  return read_image(read_checked(choose_platform(entries), DocumentKind::manifest, read), read);
}

OciImage read_saved_image(std::string_view manifest, const std::string& tag,
                          const std::function<std::string(const std::string& path)>& read) {
  const Document document = json_document(manifest, "manifest.json", Keys::lenient);
  const std::vector<Node> entries = choose_tag(Node(document).items(), tag, saved_names);
  if (entries.size() > 1) {
    refuse_choice(entries, saved_names);
  }
  const std::string path = entries.front().at("Config").text();
  const std::string config = read(path);
  const std::string digest = sha256(config);
  if (const std::string named = "sha256:" + path.substr(path.rfind('/') + 1, 64);
      is_digest(named) && named != digest) {
    refuse_input("the content of " + named + " does not match its digest");
  }
  std::vector<BlobLink> blobs;
  for (const Node& layer : items_at(entries.front(), "Layers")) {
    blobs.push_back({.path = layer.text()});
  }
  return assemble(digest, config, std::move(blobs));
}

std::string_view own_architecture() {
#if defined(__x86_64__)
  return "amd64";
#elif defined(__aarch64__)
  return "arm64";
#else
#error "Name this architecture as OCI does."
#endif
}

}  // namespace provost
