#include "execution/providers/local/store_folder.h"

#include "base/codec.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

template <class Record>
struct Versioned {
  std::uint32_t version = 1;
  Record record;

  static void describe(auto& self, auto& field) {
    field("version", self.version);
    Record::describe(self.record, field);
  }
};

}  // namespace

std::string volume_key(const std::string& tenant, VolumeKind kind, const std::string& name) {
  validate_name(tenant, "the tenant");
  validate_name(name, "the " + std::string(name_of(kind)));
  return tenant + "/" + std::string(name_of(kind)) + "/" + name;
}

template <class Record>
std::optional<Record> read_record(const std::string& file) {
  const std::optional<std::string> text = read_file_if_present(file);
  if (!text) {
    return std::nullopt;
  }
  auto stored = from_json_text<Versioned<Record>>(*text, file);
  if (stored.version != 1) {
    throw Error(file + " was written by a newer version of Provost");
  }
  return std::move(stored.record);
}

template <class Record>
void write_record(const std::string& file, const Record& record) {
  replace_file_durably(file, to_json_text(Versioned<Record>{.record = record}, Emit::set_only));
}

template std::optional<StoredLayer> read_record(const std::string&);
template std::optional<StoredBase> read_record(const std::string&);
template std::optional<StoredSnapshot> read_record(const std::string&);
template std::optional<StoreHold> read_record(const std::string&);
template void write_record(const std::string&, const StoredLayer&);
template void write_record(const std::string&, const StoredBase&);
template void write_record(const std::string&, const StoredSnapshot&);
template void write_record(const std::string&, const StoreHold&);

std::string format_shape(const BaseShape& shape) {
  return to_json_text(shape, Emit::set_only);
}

std::string StoreFolder::base_file(const std::string& digest) const {
  constexpr std::string_view prefix = "sha256:";
  if (!digest.starts_with(prefix) || digest.size() != prefix.size() + 64 ||
      digest.find_first_not_of("0123456789abcdef", prefix.size()) != std::string::npos) {
    throw Error(ErrorKind::invalid, in_backticks(digest) + " is not the digest of a base");
  }
  return path("bases/" + digest.substr(prefix.size()) + ".json");
}

std::string StoreFolder::snapshot_file(const std::string& snapshot_id) const {
  validate_name(snapshot_id, "the snapshot");
  return path("snapshots/" + snapshot_id + ".json");
}

std::string StoreFolder::hold_file(const std::string& environment_id) const {
  validate_name(environment_id, "the environment");
  return path("holds/" + environment_id + ".json");
}

std::vector<std::string> StoreFolder::list(const std::string& below,
                                           std::string_view suffix) const {
  std::vector<std::string> found;
  if (!status_of(path(below))) {
    return found;
  }
  for (const FolderEntry& entry : list_folder(open_folder(path(below)).get())) {
    if (entry.name.ends_with(suffix)) {
      found.push_back(entry.name.substr(0, entry.name.size() - suffix.size()));
    }
  }
  std::ranges::sort(found);
  return found;
}

StoredBase StoreFolder::base(const std::string& digest) const {
  std::optional<StoredBase> found = read_record<StoredBase>(base_file(digest));
  if (!found) {
    throw Error(ErrorKind::not_found, "the captured workspace " + digest + " is no longer kept");
  }
  return std::move(*found);
}

StoredSnapshot StoreFolder::snapshot(const std::string& snapshot_id) const {
  std::optional<StoredSnapshot> found = read_record<StoredSnapshot>(snapshot_file(snapshot_id));
  if (!found) {
    throw Error(ErrorKind::not_found, "the snapshot " + snapshot_id + " is no longer kept");
  }
  return std::move(*found);
}

std::vector<std::string> StoreFolder::stack(const std::string& top) const {
  std::optional<StoredLayer> found =
      top.empty() ? std::nullopt : read_record<StoredLayer>(layer_file(top));
  if (!found) {
    return {};
  }
  found->below.insert(found->below.begin(), top);
  return std::move(found->below);
}

std::vector<std::string> StoreFolder::paths_of(const std::vector<std::string>& stack,
                                               const std::string& part) const {
  std::vector<std::string> paths;
  for (const std::string& id : stack) {
    const std::string tree = layer(id) + "/tree";
    std::string found = path_below(tree, part);
    if (status_of(found)) {
      paths.push_back(std::move(found));
    } else if (errno != ENOENT || !status_of(tree)) {
      throw SystemError(errno, "find the stored layer", tree);
    }
  }
  return paths;
}

}  // namespace provost
