#include "harness/package_lists.h"

#include <fcntl.h>

#include <algorithm>

#include <re2/re2.h>

#include "base/files.h"
#include "base/text.h"
#include "contract/image_store.h"
#include "control/artifacts/artifacts.h"
#include "control/packages/bill_of_materials.h"
#include "control/packages/loose_json.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/packages/depot.h"
#include "harness/manifest_sources.h"
#include "harness/records.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr std::size_t most_held_packages = 100'000;
constexpr auto library_folders = names("/usr/lib", "/usr/local/lib", "/opt/venv/lib",
                                       "/opt/conda/lib", "/venv/lib", "/app/.venv/lib");

using FolderReader = std::function<std::vector<std::string>(const std::string& path)>;

std::vector<std::string> list_host_folder(const std::string& path) {
  std::vector<std::string> found;
  if (const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); folder) {
    std::ranges::transform(list_folder(folder.get()), std::back_inserter(found),
                           &FolderEntry::name);
  }
  std::ranges::sort(found);
  return found;
}

// The files may be hostile.
class Stocktaking {
 public:
  Stocktaking(FileReader read, FolderReader list)
      : read_(std::move(read)), list_(std::move(list)) {}

  json::value run(const std::string& subject, const Advisories* advisories) && {
    const PackageList system = read_packages(read_);
    for (const auto& [name, version] : system.versions) {
      held_.push_back({Ecosystem::apt, name, version});
    }
    for (const std::string_view library : library_folders) {
      add_node_packages(path_below(library, "node_modules"), 0);
      for (const std::string& python : list_(std::string(library))) {
        if (python.starts_with("python3")) {
          add_python_packages(path_below(library, python));
        }
      }
    }
    if (advisories != nullptr) {
      add_vulnerabilities(*advisories, system.type == "deb");
    }
    return bill_of_materials(held_, {subject, system.type});
  }

 private:
  void add_python_packages(const std::string& folder) {
    static const RE2 record(R"(([\w.]+)-([\w.!+]+)\.dist-info)");
    for (const char* site : {"site-packages", "dist-packages"}) {
      for (const std::string& entry : list_(path_below(folder, site))) {
        FetchedPackage package{Ecosystem::pip};
        if (held_.size() < most_held_packages &&
            RE2::FullMatch(entry, record, &package.name, &package.version)) {
          package.name = normal_name(Ecosystem::pip, package.name);
          held_.push_back(std::move(package));
        }
      }
    }
  }

  void add_node_packages(const std::string& folder, int depth) {
    constexpr int deepest = 16;
    for (const std::string& entry : depth < deepest ? list_(folder) : std::vector<std::string>()) {
      if (++looks_ > most_held_packages) {
        return;
      }
      const std::string path = path_below(folder, entry);
      if (entry.starts_with('@')) {
        add_node_packages(path, depth + 1);
      } else if (const std::optional<std::string> text = read_(path + "/package.json", mebibyte)) {
        add_node_package(*text);
        add_node_packages(path + "/node_modules", depth + 1);
      }
    }
  }

  void add_node_package(const std::string& text) {
    try {
      const json::value manifest = loose::parse(text, "package.json");
      held_.push_back({Ecosystem::npm, abbreviate(printable(loose::text(manifest, "name")), 256),
                       abbreviate(printable(loose::text(manifest, "version")), 256)});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then Node cannot load it either
    }
  }

  // Debian's advisories name source packages.
  void add_vulnerabilities(const Advisories& advisories, bool is_debian) {
    static const RE2 entry(R"((?m)^Package: (\S+)\n(?:.+\n)*?Source: (\S+)(?: \((\S+)\))?)",
                           RE2::Latin1);
    const std::string status = read_("/var/lib/dpkg/status", 32 * mebibyte).value_or("");
    const std::string distribution =
        distribution_in(read_("/etc/os-release", mebibyte).value_or(""));
    std::map<std::string, std::pair<std::string, std::string>> sources;
    re2::StringPiece rest(status);
    std::pair<std::string, std::string> source;
    for (std::string name;
         RE2::FindAndConsume(&rest, entry, &name, &source.first, &source.second);) {
      sources[name] = source;
    }
    for (FetchedPackage& package : held_) {
      AdvisorySubject subject{package.ecosystem, package.name, package.version, distribution};
      if (package.ecosystem == Ecosystem::apt && (!is_debian || distribution.empty())) {
        continue;
      }
      if (package.ecosystem == Ecosystem::apt && sources.contains(package.name)) {
        source = sources.at(package.name);
        subject.name = source.first;
        subject.version = source.second.empty() ? package.version : source.second;
      }
      std::ranges::transform(advisories.of(subject),
                             std::back_inserter(package.vulnerabilities.emplace()), &Advisory::id);
    }
  }

  FileReader read_;
  FolderReader list_;
  std::vector<FetchedPackage> held_;
  std::size_t looks_ = 0;
};

}  // namespace

void add_package_list(Services& services, Operation& operation) {
  const std::vector<FetchedPackage> packages = packages_in(operation.network_events);
  if (packages.empty()) {
    return;
  }
  try {
    const std::unique_ptr<BlobWriter> writer = services.blobs.create();
    writer->write(pretty_json(bill_of_materials(packages, {operation.operation_id})) + "\n");
    Artifact list =
        make_artifact(writer->commit(), operation, operation.environment_id.value_or(""),
                      ArtifactKind::packages, "sbom.cdx.json");
    // The events that it is made of have been masked.
    list.scan_status = ScanStatus::clean;
    list.restricted = std::ranges::any_of(operation.network_events, [&](const NetworkEvent& event) {
      return event.package && event.check &&
             (*event.check > operation.checks.size() ||
              operation.checks[*event.check - 1].restricted);
    });
    operation.artifacts.push_back(std::move(list));
  } catch (const Error& error) {
    operation.warnings.push_back(std::string("its list of packages could not be stored: ") +
                                 error.what());
  }
}

json::value fetched_packages(Services& services, const Identity& caller, const std::string& id) {
  const Records records(services);
  std::vector<std::string> ids;
  if (!services.ledger.find_subject(caller.tenant, id)) {
    std::ranges::transform(
        records.operations(caller, {.run_id = id, .limit = Ledger::longest_list}),
        std::back_inserter(ids), &OperationSummary::operation_id);
  }
  std::vector<NetworkEvent> events;
  for (const std::string& one : ids.empty() ? std::vector{id} : ids) {
    std::ranges::copy_if(as_seen_by(caller, records.operation(caller, one)).network_events,
                         std::back_inserter(events),
                         [](const NetworkEvent& event) { return event.package.has_value(); });
  }
  return bill_of_materials(packages_in(events), {id});
}

json::value packages_of_template(Services& services, const TemplateRecord& record) {
  services.refresh_policy();
  const std::shared_ptr<const Advisories> advisories =
      services.gateway.facilities().packages().advisories(
          services.policy.edition()->rules.packages);
  if (record.name == host_template_name) {
    return Stocktaking(read_host_file, list_host_folder).run(record.name, advisories.get());
  }
  ImageStore& images = services.provider.images();
  const std::vector<std::string>& layers = record.image.layers;
  const auto read = [&](const std::string& path, std::size_t longest) {
    return images.read_file(layers, path, longest);
  };
  const auto list = [&](const std::string& path) { return images.list_names(layers, path); };
  return Stocktaking(read, list)
      .run(record.name.empty() ? record.image.digest : record.versioned_name(), advisories.get());
}

}  // namespace provost
