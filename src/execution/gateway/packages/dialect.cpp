// The registries that are plain trees of files, whose indexes are signed or name no download.

#include "execution/gateway/packages/dialect.h"

#include <algorithm>
#include <cctype>

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>
#include <re2/re2.h>

namespace provost {
namespace {

class AptDialect final : public Dialect {
 public:
  std::optional<PackageAsk> read_path(const std::string& path) const override {
    static const RE2 package(R"((?:.*/)?([a-z0-9][a-z0-9+.-]*)_([^_/]+)_[\w-]+\.[ud]?deb)");
    static const RE2 pooled(R"(pool/(?:.*/)?(?:lib)?[a-z0-9]/([^/]+)/[^/]+)");
    static const RE2 lists(
        R"((?:.*/)?(?:InRelease|Release(?:\.gpg)?|by-hash/\w+/[0-9a-f]+|[\w-]+\.diff/(?:Index|[\w.-]+\.gz)|)"
        R"((?:Packages|Sources|[a-z]{2,3}(?:_[A-Z]{2})?|(?:Translation|Contents|Commands|Components|icons)-[\w@-]+))"
        R"((?:\.(?:yml|tar))?(?:\.(?:gz|xz|bz2|lz4|lzma|zst))?))");
    PackageFile file;
    if (RE2::FullMatch(path, package, &file.name, &file.version)) {
      // A repository may have other bytes of one version for each suite.
      file.file = path;
      RE2::FullMatch(path, pooled, &file.source_name);
      return PackageAsk{PackageAsk::Kind::file, std::move(file)};
    }
    return RE2::FullMatch(path, lists) ? std::optional(PackageAsk()) : std::nullopt;
  }

  std::vector<std::string> script_members() const override {
    return {R"(control\.tar[^!]*!(\./)?(preinst|postinst|config))"};
  }
};

class GoDialect final : public Dialect {
 public:
  std::optional<PackageAsk> read_path(const std::string& path) const override {
    static const RE2 archive(R"(([^@A-Z]+)/@v/([^/A-Z]+)\.zip)");
    static const RE2 facts(R"([^@]+/(?:@latest|@v/list|@v/[^/]+\.(?:info|mod))|)"
                           R"(sumdb/[^/]+/(?:supported|latest|lookup/.+|tile/[\w./]+))");
    PackageFile file;
    if (RE2::FullMatch(path, facts)) {
      return PackageAsk();
    }
    if (!RE2::FullMatch(path, archive, &file.name, &file.version)) {
      return std::nullopt;
    }
    // A capital is written as `!` and its small letter.
    for (std::string* text : {&file.name, &file.version}) {
      for (std::size_t at = text->find('!'); at < text->size() - 1; at = text->find('!', at + 1)) {
        text->replace(
            at, 2, 1,
            static_cast<char>(std::toupper(static_cast<unsigned char>(text->at(at + 1)))));
      }
    }
    return PackageAsk{PackageAsk::Kind::file, std::move(file)};
  }
};

class MavenDialect final : public Dialect {
 public:
  std::optional<PackageAsk> read_path(const std::string& path) const override {
    static const RE2 facts(
        R"(.*(?:/maven-metadata\.xml|\.(?:pom|module|md5|sha1|sha256|sha512|asc)))");
    static const RE2 artifact(R"(([\w/-]+)/([\w.-]+)/([^/]+)/([^/]+))");
    if (RE2::FullMatch(path, facts)) {
      return PackageAsk();
    }
    PackageFile file;
    std::string name;
    if (!RE2::FullMatch(path, artifact, &file.name, &name, &file.version, &file.file) ||
        !file.file.starts_with(name + "-")) {
      return std::nullopt;
    }
    std::ranges::replace(file.name, '/', '.');
    file.name += ":" + name;
    return PackageAsk{PackageAsk::Kind::file, std::move(file)};
  }
};

}  // namespace

const Dialect& dialect_of(Ecosystem ecosystem) {
  static const AptDialect apt;
  static const GoDialect go;
  static const MavenDialect maven;
  switch (ecosystem) {
    case Ecosystem::npm:
      return npm_dialect();
    case Ecosystem::pip:
      return pip_dialect();
    case Ecosystem::cargo:
      return cargo_dialect();
    case Ecosystem::go:
      return go;
    case Ecosystem::maven:
      return maven;
    case Ecosystem::apt:
      break;
  }
  return apt;
}

std::string resolve_web_link(const std::string& base, const std::string& link) {
  const auto from = boost::urls::parse_uri(base);
  const auto to = boost::urls::parse_uri_reference(link);
  boost::urls::url url;
  if (link.empty() || !from || !to || !boost::urls::resolve(*from, *to, url) ||
      (url.scheme() != "http" && url.scheme() != "https") || url.encoded_host().empty()) {
    return {};
  }
  return std::string(url.remove_fragment().remove_userinfo().buffer());
}

}  // namespace provost
