#include "control/packages/bill_of_materials.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/http/url.h"
#include "base/text.h"

namespace provost {
namespace {

std::string package_url(const FetchedPackage& package, const BillTerms& terms) {
  constexpr auto types = names("npm", "pypi", "deb/debian", "cargo", "golang", "maven");
  const bool is_alpine = package.ecosystem == Ecosystem::apt && terms.system_type == "apk";
  std::string url = "pkg:";
  url += is_alpine ? "apk/alpine" : types.at(static_cast<std::size_t>(package.ecosystem));
  for (const std::string& part :
       split(package.name, package.ecosystem == Ecosystem::maven ? ':' : '/')) {
    url += "/" + http::percent_encode(part);
  }
  return url + "@" + http::percent_encode(package.version);
}

json::array vulnerability_count(std::size_t count) {
  json::array properties;
  properties.push_back(
      json::object{{"name", "provost:vulnerabilities"}, {"value", std::to_string(count)}});
  return properties;
}

json::object component_for(const FetchedPackage& package, const std::string& reference,
                           const BillTerms& terms) {
  json::object component{{"type", "library"},
                         {"bom-ref", reference},
                         {"name", to_utf8(package.name)},
                         {"version", to_utf8(package.version)},
                         {"purl", package_url(package, terms)}};
  if (!package.content_hash.empty()) {
    component["hashes"].emplace_array().push_back(
        json::object{{"alg", "SHA-256"},
                     {"content", package.content_hash.substr(package.content_hash.find(':') + 1)}});
  }
  if (!package.origin.empty()) {
    component["externalReferences"].emplace_array().push_back(
        json::object{{"type", "distribution"}, {"url", package.origin}});
  }
  if (package.vulnerabilities) {
    component["properties"] = vulnerability_count(package.vulnerabilities->size());
  }
  return component;
}

}  // namespace

json::value bill_of_materials(const std::vector<FetchedPackage>& packages, const BillTerms& terms) {
  json::array components;
  std::map<std::string, json::array> affected;
  for (const FetchedPackage& package : packages) {
    const std::string reference = "package-" + std::to_string(components.size() + 1);
    components.push_back(component_for(package, reference, terms));
    for (const std::string& id : package.vulnerabilities.value_or(std::vector<std::string>())) {
      affected[id].push_back(json::object{{"ref", reference}});
    }
  }
  json::object metadata;
  if (!terms.subject.empty()) {
    metadata["component"] = json::object{{"type", "application"}, {"name", to_utf8(terms.subject)}};
  }
  json::array vulnerabilities;
  for (auto& [id, references] : affected) {
    vulnerabilities.push_back(
        json::object{{"id", to_utf8(id)}, {"affects", std::move(references)}});
  }
  if (std::ranges::any_of(packages,
                          [](const auto& one) { return one.vulnerabilities.has_value(); })) {
    metadata["properties"] = vulnerability_count(vulnerabilities.size());
  }
  return json::object{{"bomFormat", "CycloneDX"},
                      {"specVersion", "1.5"},
                      {"version", 1},
                      {"metadata", std::move(metadata)},
                      {"components", std::move(components)},
                      {"vulnerabilities", std::move(vulnerabilities)}};
}

}  // namespace provost
