#include "harness/e2b/volumes/volume_content.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost::e2b {
namespace {

constexpr std::uint64_t deepest_listing = 256;

// `..` stops at the top, as it does at a root.
std::string in_sandbox(const std::string& path) {
  if (path.empty()) {
    refuse_input("`path` is missing");
  }
  std::string whole(volume_top);
  for (const std::string& part :
       split(std::filesystem::path("/" + path).lexically_normal().string(), '/')) {
    whole.append("/").append(part);
  }
  return whole;
}

DetailedEntry from_sandbox(DetailedEntry details) {
  std::string& path = details.entry.path;
  path = path.size() > volume_top.size() ? path.substr(volume_top.size()) : "/";
  return details;
}

// In octal, or empty.
std::string checked_mode(const EntrySettings& settings) {
  if (settings.uid.value_or(volume_owner_id) != volume_owner_id ||
      settings.gid.value_or(volume_owner_id) != volume_owner_id) {
    throw Error(ErrorKind::unsupported,
                "a volume's files belong to the user of whichever sandbox has it, so `uid` and "
                "`gid` cannot be chosen; leave them out, or give 1000");
  }
  if (settings.mode > 0777U) {
    refuse_input("`mode` must be at most 0o777");
  }
  return settings.mode ? fmt::format("{:04o}", *settings.mode) : "";
}

[[noreturn]] void refuse_present(const std::string& path) {
  throw Error(ErrorKind::conflict,
              in_backticks(path) + " is there already, and `force` is not set");
}

}  // namespace

VolumeContent::VolumeContent(Parts& parts, const VolumeAccess& access, Wait wait)
    : place_(place_with(parts, access.holder, access.volume)), wait_(std::move(wait)) {}

DetailedEntry VolumeContent::result_of(FileAction action) const {
  return from_sandbox(FileCall(place_, std::move(action)).result(wait_));
}

DetailedEntry VolumeContent::stat(const std::string& path) const {
  return result_of({.verb = FileVerb::stat, .path = in_sandbox(path)});
}

std::optional<DetailedEntry> VolumeContent::find(const std::string& path) const {
  try {
    return stat(path);
  } catch (const http::Problem& problem) {
    if (problem.status() != 404) {
      throw;
    }
    return std::nullopt;
  }
}

void VolumeContent::list(const std::string& path, std::uint64_t depth,
                         const std::function<void(const DetailedEntry&)>& take) const {
  if (depth == 0) {
    refuse_input("`depth` must be at least 1");
  }
  const std::string folder = in_sandbox(path);
  FileCall listing(place_, {.verb = FileVerb::list,
                            .path = folder,
                            .depth = static_cast<std::uint32_t>(std::min(depth, deepest_listing)),
                            .details = true});
  while (const std::optional<std::string> line = listing.read_line(wait_)) {
    if (const std::string_view listed = entry_on_line(*line); !listed.empty()) {
      auto found = from_json_text<DetailedEntry>(listed, "the sandbox's answer");
      if (found.entry.path == folder) {
        refuse_input(in_backticks(path) + " is no folder");
      }
      take(from_sandbox(std::move(found)));
    }
  }
}

void VolumeContent::read(const std::string& path, const Sink& sink) const {
  FileCall file(place_, {.verb = FileVerb::read, .path = in_sandbox(path)}, longest_work);
  for (std::string bytes = file.read(wait_); !bytes.empty(); bytes = file.read(wait_)) {
    sink(bytes);
  }
}

DetailedEntry VolumeContent::make_folder(const std::string& path, const EntrySettings& settings,
                                         Force force) const {
  checked_mode(settings);
  const std::string folder = in_sandbox(path);
  if (force == Force::no) {
    stat(path + "/..");
  } else if (std::optional<DetailedEntry> present = find(path);
             present && present->entry.type == FileType::folder) {
    return settings.mode ? change(path, settings) : std::move(*present);
  }
  DetailedEntry made = result_of({.verb = FileVerb::mkdir, .path = folder, .details = true});
  return settings.mode ? change(path, settings) : std::move(made);
}

DetailedEntry VolumeContent::write(const std::string& path, const EntrySettings& settings,
                                   Force force,
                                   const std::function<void(const Sink&)>& read_content) const {
  Upload upload(place_, {.path = in_sandbox(path), .mode = checked_mode(settings)}, wait_);
  if (force == Force::no && find(path)) {
    // A client that is still sending would see a broken connection, and not the cause.
    read_content([](std::string_view) {});
    refuse_present(path);
  }
  read_content([&](std::string_view bytes) { upload.add(bytes); });
  return from_sandbox(upload.finish());
}

DetailedEntry VolumeContent::change(const std::string& path, const EntrySettings& settings) const {
  const std::string mode = checked_mode(settings);
  if (mode.empty()) {
    return stat(path);
  }
  const std::shared_ptr<LiveOperation> operation =
      place_.submit({.action = ExecAction{.argv = {"chmod", mode, in_sandbox(path)}}}, Input::none);
  const std::shared_ptr<const Operation> outcome = await_outcome(*operation, wait_);
  place_.require_result(*outcome);
  // It is this that tells of a missing path.
  DetailedEntry changed = stat(path);
  if (const ExecutionResult& result = outcome->result.value(); !result.ending.succeeded()) {
    refuse_input(std::string(trim(result.standard_error.text)));
  }
  return changed;
}

void VolumeContent::remove(const std::string& path) const {
  if (in_sandbox(path) == volume_top) {
    refuse_input("the top of a volume cannot be removed; destroy the volume");
  }
  FileCall(place_, {.verb = FileVerb::remove, .path = in_sandbox(path), .recursive = true})
      .finish(wait_);
}

}  // namespace provost::e2b
