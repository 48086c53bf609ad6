#include "execution/gateway/packages/answering.h"

#include <algorithm>
#include <cctype>

#include "control/packages/known_packages.h"
#include "control/packages/loose_json.h"
#include "execution/gateway/packages/dialect.h"

namespace provost {
namespace {

// `+` is encoded too, since S3 reads it as a space.
std::string encoded_package_path(std::string_view path) {
  std::string encoded;
  for (const char& letter : path) {
    const std::string_view one(&letter, 1);
    encoded += std::string_view("/@!").find(letter) == std::string_view::npos
                   ? http::percent_encode(one)
                   : std::string(one);
  }
  return encoded;
}

// The one with the longest URL that the place lies below, and the rest of the path.
std::pair<const PackageSource*, std::string> find_source(const GrantedRegistry& registry,
                                                         const std::string& place) {
  std::pair<const PackageSource*, std::string> best{nullptr, place};
  for (const PackageSource& source : registry.sources) {
    const PackageUrl url(source.url);
    const std::string start = url.server_inside() + "/" + url.plain_path().value_or("");
    if (place.starts_with(start) && place.size() - start.size() < best.second.size()) {
      best = {&source, place.substr(start.size())};
    }
  }
  return best;
}

class Answering {
 public:
  Answering(GrantedRegistry& registry, const InstallerRequest& request, RegistryClient& client)
      : registry_(registry), request_(request), client_(client) {}

  std::optional<InstallerReply> run() {
    if (const std::optional<ListedFile> listed = registry_.listed_at(place_)) {
      return deliver(*listed);
    }
    const auto [source, rest] = find_source(registry_, place_);
    const std::optional<PackageAsk> ask =
        source == nullptr ? std::nullopt : dialect_.read_path(rest);
    if (ask && ask->kind == PackageAsk::Kind::index) {
      return answer_index(ask->file.name, *source);
    }
    if (ask && ask->kind == PackageAsk::Kind::metadata) {
      return answer_metadata(ask->file.name, *source, rest);
    }
    if (ask && dialect_.index_path(ask->file.name).empty()) {
      ListedFile listed{ask->file, source};
      listed.file.url = source->url + encoded_package_path(rest);
      return deliver(listed);
    }
    const std::optional<PackageFile> guess = dialect_.guess_file(request_.path);
    if (!guess) {
      return std::nullopt;
    }
    ListedFile listed = find_listed(*guess);
    // npm asks its mirror for a file that the index still places at the public registry.
    if (ask && source == listed.source && registry_.ecosystem == Ecosystem::npm &&
        PackageUrl(listed.file.url).plain_path() == rest) {
      listed.file.url = source->url + encoded_package_path(rest);
    }
    return deliver(listed);
  }

 private:
  PackageIndex get_document(const PackageSource& source, const std::string& path,
                            const std::string& accept, bool may_be_compressed) {
    PackageIndex document;
    const auto collect = [&](std::string_view bytes) {
      if (document.body.size() + bytes.size() > largest_package_index) {
        throw Error("its index is larger than " + format_size(largest_package_index));
      }
      client_.hold(document.body.append(bytes).size());
    };
    const RegistryReply reply = client_.get(
        {source.url + path, accept, may_be_compressed,
         [&](const PackageUrl& url) { return registry_.access_to(url, source); }, collect});
    if (reply.head.status != 200) {
      throw PackageMissing(reply.head.status);
    }
    document.url = reply.url;
    document.content_type = registry_.without_credentials(
        reply.head.field("Content-Type").value_or(std::string(http::bytes_type)));
    return document;
  }

  InstallerReply reply_with(PackageIndex document, const PackageSource& source) const {
    return {std::move(document.content_type),
            with_origin_inside(registry_.without_credentials(std::move(document.body)),
                               PackageUrl(source.url))};
  }

  // The gateway has the credential, so cargo is not to ask for one.
  PackageIndex load_cargo_config(const PackageSource& source) {
    PackageIndex config = get_document(source, std::string(cargo_config_path), "*/*", true);
    const std::string pattern = loose::text(loose::parse(config.body, cargo_config_path), "dl");
    registry_.set_download_pattern(source, pattern);
    // Downloads come here too, since cargo keeps none of their URLs.
    config.body = json::serialize(json::object{{"dl", source.url + "crates"}});
    return config;
  }

  PackageIndex load_index(const std::string& name, const PackageSource& source,
                          const std::string& accept) {
    if (registry_.ecosystem == Ecosystem::cargo && registry_.download_pattern(source).empty()) {
      load_cargo_config(source);
    }
    PackageIndex index =
        get_document(source, dialect_.index_path(name),
                     dialect_.index_types(accept, registry_.settings.min_age.has_value()), true);
    index.name = name;
    index.download_pattern = registry_.download_pattern(source);
    index.registry_url = source.url;
    // Nearly all of its files are on one server.
    index.is_unguarded = [this,
                          known = std::map<std::string, bool>()](const std::string& url) mutable {
      const auto [server, is_new] =
          known.try_emplace(url.substr(0, url.find('/', url.find("//") + 2)));
      return server->second = is_new ? is_unguarded(server->first) : server->second;
    };
    dialect_.read_index(index, registry_.judge());
    registry_.list(source, index.files);
    return index;
  }

  bool is_unguarded(const std::string& origin) const {
    try {
      const PackageUrl url(origin);
      return !registry_.has_own_server(url.host, url.port) &&
             request_.rules->judge_name(url.host, url.port).allowed;
    } catch (const Error&) {
      return true;
    }
  }

  // Whichever registry was asked, a scope is read from its own.
  const PackageSource& source_for(const std::string& name, const PackageSource& asked) const {
    const std::vector<const PackageSource*> own = registry_.sources_for(name);
    return own.empty() || std::ranges::count(own, &asked) > 0 ? asked : *own.front();
  }

  InstallerReply answer_index(const std::string& name, const PackageSource& asked) {
    if (dialect_.shows_refused_index()) {
      require_no_objection(
          registry_.judge().object_to_name(normal_name(registry_.ecosystem, name)));
    }
    const PackageSource& source = source_for(name, asked);
    return reply_with(load_index(name, source, request_.accept), source);
  }

  InstallerReply answer_metadata(const std::string& name, const PackageSource& asked,
                                 const std::string& rest) {
    if (registry_.ecosystem == Ecosystem::cargo) {
      return reply_with(load_cargo_config(asked), asked);
    }
    if (!name.empty()) {
      return answer_version(name, asked, rest.substr(name.size() + 1));
    }
    if (const PackageSource* database =
            rest.starts_with("sumdb/") ? find_checksums(asked, rest) : nullptr) {
      const std::string below = rest.substr(rest.find('/', rest.find('/') + 1) + 1);
      return below == "supported" ? InstallerReply{"text/plain"} : pass_on(*database, below);
    }
    return pass_on(asked, rest);
  }

  // It is signed, or has a checksum, so it goes on as it is.
  InstallerReply pass_on(const PackageSource& source, const std::string& path) {
    PackageIndex document = get_document(source, encoded_package_path(path), "*/*", false);
    return {std::move(document.content_type),
            registry_.without_credentials(std::move(document.body))};
  }

  // From npm's index, so that no text of the installer's but the name goes out.
  InstallerReply answer_version(const std::string& name, const PackageSource& asked,
                                const std::string& wanted) {
    InstallerReply reply = answer_index(name, asked);
    const json::value index = loose::parse(reply.text, "the index of " + name);
    const std::string tagged = loose::text(loose::member(index, "dist-tags"), wanted);
    const json::value& manifest =
        loose::member(loose::member(index, "versions"), tagged.empty() ? wanted : tagged);
    if (manifest.is_null()) {
      throw PackageMissing(404);
    }
    reply.text = json::serialize(manifest);
    return reply;
  }

  // Go's checksum database, if one is known and the proxy does not stand in for it.
  const PackageSource* find_checksums(const PackageSource& proxy, const std::string& path) {
    const auto database =
        std::ranges::find(registry_.sources, checksums_scope, &PackageSource::scope);
    if (database == registry_.sources.end()) {
      return nullptr;
    }
    try {
      pass_on(proxy, path.substr(0, path.find('/', path.find('/') + 1)) + "/supported");
      return nullptr;
    } catch (const PackageMissing& missing) {
      return missing.status == 404 || missing.status == 410 ? &*database : nullptr;
    }
  }

  // For an installer that has the URL from a lockfile. Only what an index lists is ever fetched.
  ListedFile find_listed(const PackageFile& guess) {
    PackageFile wanted = guess;
    wanted.name = normal_name(registry_.ecosystem, guess.name);
    require_no_objection(registry_.judge().object_to(wanted));
    const std::vector<const PackageSource*> sources = registry_.sources_for(wanted.name);
    for (const PackageSource* source : sources) {
      const auto known =
          find_known_package(registry_.depot.database, {registry_.tenant, *source, wanted});
      if (known && registry_.depot.cache.has(known->file.digests.at("sha256")) &&
          registry_.judge().matches_pin(known->file).value_or(true) &&
          (known->file.published_at || !registry_.settings.min_age)) {
        return {known->file, source};
      }
    }
    for (const PackageSource* source : sources) {
      try {
        for (PackageFile& file : load_index(guess.name, *source, "").files) {
          if (file.version == wanted.version && file.file == wanted.file) {
            return {std::move(file), source};
          }
        }
      } catch (const PackageMissing& missing) {
        if (missing.status != 404) {
          throw;
        }
      }
    }
    throw PackageMissing(404);
  }

  InstallerReply deliver(const ListedFile& listed) {
    return {.content_type = std::string(http::bytes_type),
            .file = admit_package(registry_, listed, client_)};
  }

  GrantedRegistry& registry_;
  const InstallerRequest& request_;
  RegistryClient& client_;
  const Dialect& dialect_ = dialect_of(registry_.ecosystem);
  const std::string place_ = request_.server + "/" + request_.path;
};

}  // namespace

std::optional<InstallerReply> answer_installer(
    std::vector<std::shared_ptr<GrantedRegistry>> registries, const InstallerRequest& request,
    RegistryClient& client, std::string& group) {
  // On a server that has several, each would take some of the others' files for its own.
  std::ranges::stable_sort(registries, {}, [&](const std::shared_ptr<GrantedRegistry>& registry) {
    return find_source(*registry, request.server + "/" + request.path).second.size();
  });
  for (const std::shared_ptr<GrantedRegistry>& registry : registries) {
    group = group_of(registry->ecosystem);
    if (std::optional<InstallerReply> reply = Answering(*registry, request, client).run()) {
      return reply;
    }
  }
  return std::nullopt;
}

}  // namespace provost
