#include "execution/gateway/packages/intake.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "control/packages/known_packages.h"
#include "execution/gateway/packages/dialect.h"

namespace provost {
namespace {

// Whether the bytes have each digest that is stated.
bool has_stated_digests(const PackageDigests& actual, const PackageDigests& stated) {
  return std::ranges::includes(actual, stated);
}

std::optional<Time> last_modified_in(const http::Head& head) {
  std::tm parts{};
  if (strptime(head.field("Last-Modified").value_or("").c_str(), "%a, %d %b %Y %H:%M:%S GMT",
               &parts) == nullptr) {
    return std::nullopt;
  }
  return Time(std::chrono::seconds(timegm(&parts)));
}

class Intake {
 public:
  Intake(GrantedRegistry& registry, const ListedFile& listed, RegistryClient& client)
      : registry_(registry), listed_(listed.file), source_(*listed.source), client_(client) {}

  AdmittedFile run() && {
    require_no_objection(judge_.object_to(listed_));
    const bool was_cached = recall();
    if (!was_cached) {
      download();
    }
    PackageFile& file = known_.file;
    file.published_at = listed_.published_at ? listed_.published_at : file.published_at;
    require_no_objection(judge_.object_to_bytes(file));
    const bool has_news = inspect();
    if ((has_news || !was_cached) &&
        !note_known_package(depot_.database, place_, known_, may_change_)) {
      refuse_change();
    }
    if (!known_.signatures.empty() && !depot_.scanner.edition().empty()) {
      throw PackageRefused(
          {"packages.signature", file.title() + " matches the signature " +
                                     abbreviate(join(known_.signatures, ", "), 200)});
    }
    require_no_objection(judge_.object_to(file));
    return {std::move(bytes_),
            {registry_.ecosystem, file.name, file.version, "sha256:" + file.digests.at("sha256"),
             file.url, judge_.vulnerabilities_of(file), was_cached}};
  }

 private:
  [[noreturn]] void refuse_change() const {
    throw PackageRefused(
        {"packages.changed",
         "the bytes of " + listed_.title() +
             " are not those that were first fetched for this version; if they are "
             "meant, the operator can put their hash in `packages." +
             std::string(name_of(registry_.ecosystem)) + ".pins`"});
  }

  // False if it must be downloaded.
  bool recall() {
    std::optional<KnownPackage> earlier = find_known_package(depot_.database, place_);
    if (!earlier) {
      return false;
    }
    const std::optional<bool> is_pinned = judge_.matches_pin(earlier->file);
    const bool is_as_listed = has_stated_digests(earlier->file.digests, listed_.digests);
    // Maven gives a snapshot new bytes under the same name.
    const bool is_snapshot = registry_.ecosystem == Ecosystem::maven &&
                             listed_.file.find("-SNAPSHOT") != std::string::npos;
    may_change_ = is_snapshot || is_pinned.has_value();
    if (!is_as_listed && !may_change_) {
      refuse_change();
    }
    if (is_snapshot || !is_as_listed || !is_pinned.value_or(true)) {
      return false;
    }
    known_ = std::move(*earlier);
    bytes_ = depot_.cache.open(known_.file.digests.at("sha256"));
    return static_cast<bool>(bytes_);
  }

  void download() {
    IncomingPackage incoming = depot_.cache.begin();
    const RegistryReply reply = client_.get(
        {.url = listed_.url,
         .access = [&](const PackageUrl& url) { return registry_.access_to(url, source_); },
         .sink = [&](std::string_view bytes) { incoming.write(bytes); }});
    if (reply.head.status != 200) {
      throw PackageMissing(reply.head.status);
    }
    const PackageDigests& digests = incoming.finish();
    if (!has_stated_digests(digests, listed_.digests)) {
      throw PackageRefused({"packages.changed", "the bytes of " + listed_.title() +
                                                    " do not have the hash that its index states"});
    }
    if (!may_change_ && !has_stated_digests(digests, known_.file.digests)) {
      refuse_change();
    }
    known_ = {listed_};
    known_.file.url = registry_.without_credentials(listed_.url.substr(0, listed_.url.find('?')));
    known_.file.digests = digests;
    known_.file.published_at = last_modified_in(reply.head);
    bytes_ = depot_.cache.keep(incoming, registry_.edition->rules.packages.cache_size);
  }

  // False if all that matters of its content was known.
  bool inspect() {
    const Dialect& dialect = dialect_of(registry_.ecosystem);
    const std::string edition = depot_.scanner.edition();
    const bool asks_for_scripts =
        !known_.file.has_scripts && judge_.forbids_scripts_of(known_.file);
    if (!asks_for_scripts && (edition.empty() || edition == known_.scanned_under)) {
      return false;
    }
    const ScanReport report = depot_.scanner.scan(
        bytes_.get(), {asks_for_scripts ? dialect.script_members() : std::vector<std::string>()});
    if (report.problem && report.signatures.empty()) {
      throw PackageRefused(
          {"packages.unscanned", listed_.title() + " cannot be scanned: " + *report.problem});
    }
    if (asks_for_scripts && !report.problem) {
      known_.file.has_scripts = report.has_more_members || dialect.has_scripts(report);
    }
    known_.scanned_under = edition;
    known_.signatures = report.signatures;
    return true;
  }

  GrantedRegistry& registry_;
  const PackageFile& listed_;
  const PackageSource& source_;
  RegistryClient& client_;
  PackageDepot& depot_ = registry_.depot;
  const PackageJudge judge_ = registry_.judge();
  const PackagePlace place_{registry_.tenant, source_, listed_};
  KnownPackage known_;
  bool may_change_ = false;
  Descriptor bytes_;
};

}  // namespace

void require_no_objection(std::optional<PackageObjection> objection) {
  if (objection) {
    throw PackageRefused(std::move(*objection));
  }
}

AdmittedFile admit_package(GrantedRegistry& registry, const ListedFile& listed,
                           RegistryClient& client) {
  return Intake(registry, listed, client).run();
}

}  // namespace provost
