// The simple repository API of Python: PEP 503, 592, 691 and 700.

#include <algorithm>

#include <re2/re2.h>

#include "base/http/url.h"
#include "base/text.h"
#include "contract/path_pattern.h"
#include "control/packages/loose_json.h"
#include "execution/gateway/packages/dialect.h"

namespace provost {
namespace {

struct PythonLink {
  std::string url;  // as it is written, without a fragment
  std::string hash;
  std::string requires_python;
  std::optional<std::string> yanked;
  std::string uploaded_at;
};

constexpr auto html_entities = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}, {"&", "&amp;"}});

std::string without_entities(const std::string& text) {
  static const RE2 numeric(R"((&#(?:[xX]([2-7][0-9a-fA-F])|(\d{2,3}));))", RE2::Latin1);
  std::string plain;
  re2::StringPiece rest(text);
  std::string hex;
  std::string decimal;
  re2::StringPiece entity;
  for (const char* from = rest.data(); RE2::FindAndConsume(&rest, numeric, &entity, &hex, &decimal);
       from = rest.data()) {
    plain.append(from, entity.data()) +=
        static_cast<char>(hex.empty() ? std::stoi(decimal) : std::stoi(hex, nullptr, 16));
  }
  plain.append(rest.data(), rest.size());
  for (const auto& [sign, name] : html_entities) {
    RE2::GlobalReplace(&plain, std::string(name), sign);
  }
  return plain;
}

std::string with_entities(std::string_view text) {
  std::string escaped;
  for (const char& letter : text) {
    const std::string_view sign(&letter, 1);
    const auto* entity =
        std::ranges::find(html_entities, sign, [](const auto& one) { return one.first; });
    escaped += entity == html_entities.end() ? sign : entity->second;
  }
  return escaped;
}

std::vector<PythonLink> links_in_page(std::string_view page) {
  static const RE2 anchor(R"((?is)<a\s((?:"[^"]*"|'[^']*'|[^>"'])*)>)", RE2::Latin1);
  static const RE2 attribute(R"x(([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?)x", RE2::Latin1);
  std::vector<PythonLink> links;
  re2::StringPiece rest(page);
  for (re2::StringPiece tag; RE2::FindAndConsume(&rest, anchor, &tag);) {
    std::map<std::string, std::string> values;
    std::array<std::string, 4> parts;
    while (RE2::FindAndConsume(&tag, attribute, parts.data(), &parts[1], &parts[2], &parts[3])) {
      const std::string value = parts[1] + parts[2] + parts[3];
      values[lower_case(parts[0])] =
          value.find('&') == std::string::npos ? value : without_entities(value);
    }
    const std::string& href = values["href"];
    const std::size_t mark = std::min(href.find('#'), href.size());
    PythonLink link{href.substr(0, mark), href.substr(std::min(mark + 1, href.size())),
                    values["data-requires-python"], std::nullopt, values["data-upload-time"]};
    std::ranges::replace(link.hash, '=', ':');
    if (values.contains("data-yanked")) {
      link.yanked = values["data-yanked"];
    }
    links.push_back(std::move(link));
  }
  return links;
}

std::vector<PythonLink> links_in_json(const PackageIndex& index) {
  const json::value document = loose::parse(index.body, "the index of " + index.name);
  std::vector<PythonLink> links;
  for (const json::value& file : loose::items(document, "files")) {
    PythonLink link{
        loose::text(file, "url"), "sha256:" + loose::text(loose::member(file, "hashes"), "sha256"),
        loose::text(file, "requires-python"), std::nullopt, loose::text(file, "upload-time")};
    if (const json::value& yanked = loose::member(file, "yanked");
        yanked == true || yanked.is_string()) {
      link.yanked = loose::text(yanked);
    }
    links.push_back(std::move(link));
  }
  return links;
}

// It offers no `.metadata` file, so that what is resolved is what has been judged.
std::string anchor_for(const PackageFile& file, const std::string& url, const PythonLink& link) {
  std::string anchor = "<a href=\"" + with_entities(url);
  for (const auto& [algorithm, hex] : file.digests) {
    anchor.append("#").append(algorithm).append("=").append(hex);
  }
  const auto add = [&](std::string_view name, const std::string& value) {
    anchor.append("\" ").append(name).append("=\"").append(with_entities(value));
  };
  if (!link.requires_python.empty()) {
    add("data-requires-python", link.requires_python);
  }
  if (!link.uploaded_at.empty()) {
    add("data-upload-time", link.uploaded_at);
  }
  if (link.yanked) {
    add("data-yanked", *link.yanked);
  }
  return anchor + "\">" + with_entities(file.file) + "</a><br>\n";
}

class PipDialect final : public Dialect {
 public:
  std::optional<PackageAsk> read_path(const std::string& path) const override {
    static const RE2 project(R"([A-Za-z0-9][\w.-]*/?)");
    if (std::optional<PackageFile> file = guess_file(path)) {
      return PackageAsk{PackageAsk::Kind::file, std::move(*file)};
    }
    if (!RE2::FullMatch(path, project)) {
      return std::nullopt;
    }
    return PackageAsk{PackageAsk::Kind::index,
                      {normal_name(Ecosystem::pip, path.substr(0, path.find('/')))}};
  }

  std::optional<PackageFile> guess_file(const std::string& path) const override {
    static const RE2 wheel(R"(([A-Za-z0-9][\w.]*)-([^-]+)-.+\.whl)");
    static const RE2 source(
        R"(([A-Za-z0-9][\w.-]*)-(\d[^-]*(?:-\D.*)?)\.(?:tar\.(?:gz|bz2|xz)|tgz|zip))");
    PackageFile file{.file = path.substr(path.rfind('/') + 1)};
    if (RE2::FullMatch(file.file, source, &file.name, &file.version)) {
      file.has_scripts = true;
    } else if (!RE2::FullMatch(file.file, wheel, &file.name, &file.version)) {
      return std::nullopt;
    }
    file.name = normal_name(Ecosystem::pip, file.name);
    return file;
  }

  std::string index_path(const std::string& name) const override { return name + "/"; }

  std::string index_types(const std::string& /*accepted*/, bool /*needs_times*/) const override {
    return "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1, "
           "text/html; q=0.01";
  }

  void read_index(PackageIndex& index, const PackageJudge& judge) const override {
    std::vector<std::pair<PythonLink, std::optional<PackageObjection>>> judged;
    for (PythonLink& link : index.content_type.find("json") == std::string::npos
                                ? links_in_page(index.body)
                                : links_in_json(index)) {
      std::optional<PackageFile> file =
          guess_file(percent_decoded(link.url.substr(0, link.url.find_first_of("?#"))));
      const std::string url = resolve_web_link(index.url, link.url);
      if (!file || file->name != index.name || url.empty()) {
        continue;
      }
      file->url = url;
      file->published_at = parse_time(link.uploaded_at);
      if (const auto digest = parse_package_digest(link.hash)) {
        file->digests.insert(*digest);
      }
      judged.emplace_back(std::move(link), judge.object_to(*file));
      index.files.push_back(std::move(*file));
    }
    // With all of them yanked, pip would ask for none, and so not be told why.
    const bool has_choice =
        std::ranges::any_of(judged, [](const auto& one) { return !one.second; });
    index.content_type = "text/html; charset=utf-8";
    index.body = "<!DOCTYPE html>\n<html><body>\n";
    for (std::size_t place = 0; place < judged.size(); ++place) {
      auto& [link, objection] = judged[place];
      if (objection && has_choice) {
        link.yanked = "Provost refuses it: " + objection->reason;
      }
      const PackageFile& file = index.files[place];
      const std::string own_url =
          index.registry_url + index_path(index.name) + http::percent_encode(file.file);
      index.body += anchor_for(file, index.is_unguarded(file.url) ? own_url : file.url, link);
    }
    index.body += "</body></html>\n";
  }

  bool shows_refused_index() const override { return false; }

  // Python runs the import lines of such a file at each start.
  std::vector<std::string> script_members() const override {
    return {
        R"(([^/]+\.data/(pure|plat)lib/)?([^/]*\.pth|(site|user)customize(\.pyc?|/__init__\.pyc?)))"};
  }
};

}  // namespace

const Dialect& pip_dialect() {
  static const PipDialect dialect;
  return dialect;
}

}  // namespace provost
