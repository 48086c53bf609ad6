// What is in a volume, as E2B's clients work on it. Each call is one or more
// operations, each in a fresh sandbox that has this volume and nothing else.
//
// Paths count from the volume's top. One that is missing gives `not_found` or a problem with 404.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "harness/e2b/inside/file_call.h"
#include "harness/e2b/volumes/tenant_volumes.h"

namespace provost::e2b {

// Those of the `host` template's user, whom a volume's files belong to in these sandboxes.
inline constexpr std::uint64_t volume_owner_id = 1000;

struct EntrySettings {
  std::optional<std::uint64_t> uid;
  std::optional<std::uint64_t> gid;
  std::optional<std::uint64_t> mode;

  static void describe(auto& self, auto& field) {
    field("uid", self.uid);
    field("gid", self.gid);
    field("mode", self.mode);
  }
};

enum class Force : std::uint8_t { no, yes };

class VolumeContent {
 public:
  using Sink = std::function<void(std::string_view)>;

  VolumeContent(Parts& parts, const VolumeAccess& access, Wait wait);

  DetailedEntry stat(const std::string& path) const;
  void list(const std::string& path, std::uint64_t depth,
            const std::function<void(const DetailedEntry&)>& take) const;
  void read(const std::string& path, const Sink& sink) const;

  // With force, it makes the folders above it too, and the folder may be there already.
  DetailedEntry make_folder(const std::string& path, const EntrySettings& settings,
                            Force force) const;
  // With force, it replaces a file.
  DetailedEntry write(const std::string& path, const EntrySettings& settings, Force force,
                      const std::function<void(const Sink&)>& read_content) const;
  DetailedEntry change(const std::string& path, const EntrySettings& settings) const;
  // With all that is in it.
  void remove(const std::string& path) const;

 private:
  DetailedEntry result_of(FileAction action) const;
  std::optional<DetailedEntry> find(const std::string& path) const;

  Workplace place_;
  Wait wait_;
};

}  // namespace provost::e2b
