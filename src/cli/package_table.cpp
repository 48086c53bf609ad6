#include "cli/package_table.h"

#include <map>

#include "base/text.h"
#include "cli/reply.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

struct ListedPackage {
  std::string reference_id;
  std::string name;
  std::string version;
  std::string url;

  static void describe(auto& self, auto& field) {
    field("bom-ref", self.reference_id);
    field("name", self.name);
    field("version", self.version);
    field("purl", self.url);
  }
};

struct ListedVulnerability {
  std::string id;
  std::vector<std::map<std::string, std::string>> affects;

  static void describe(auto& self, auto& field) {
    field("id", self.id);
    field("affects", self.affects);
  }
};

struct BillOfMaterials {
  std::vector<ListedPackage> components;
  std::vector<ListedVulnerability> vulnerabilities;

  static void describe(auto& self, auto& field) {
    field("components", self.components);
    field("vulnerabilities", self.vulnerabilities);
  }
};

std::string format_packages(const BillOfMaterials& bill) {
  std::map<std::string, std::vector<std::string>> advisories;
  for (ListedVulnerability vulnerability : bill.vulnerabilities) {
    for (auto& affected : vulnerability.affects) {
      advisories[affected["ref"]].push_back(printable(vulnerability.id));
    }
  }
  const bool has_kinds = !bill.components.empty() && !bill.components.front().url.empty();
  std::vector<Row> rows{{"PACKAGE", "VERSION", "KIND", "VULNERABILITIES"}};
  for (const ListedPackage& package : bill.components) {
    const std::string kind = package.url.substr(0, package.url.find('/'));
    rows.push_back({printable(package.name), printable(package.version),
                    kind.substr(kind.find(':') + 1), join(advisories[package.reference_id], " ")});
  }
  for (Row& row : rows) {
    row.resize(has_kinds ? row.size() - (bill.vulnerabilities.empty() ? 1 : 0) : 2);
  }
  return format_table(rows);
}

}  // namespace

void show_packages(const Arguments& arguments, const std::string& reply) {
  show_reply<BillOfMaterials>(arguments, reply, format_packages);
}

}  // namespace provost::cli
