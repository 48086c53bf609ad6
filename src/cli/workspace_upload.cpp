#include "cli/workspace_upload.h"

#include <algorithm>
#include <array>

#define ZLIB_CONST
#include <zlib.h>

#include "base/encoding.h"
#include "base/files.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/home.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "cli/tar_packer.h"
#include "contract/upload.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr std::size_t most_skipped_to_name = 5;

class GzipWriter {
 public:
  explicit GzipWriter(const Client::Sink& sink) : sink_(sink) {
    constexpr int with_gzip_header = 16;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + with_gzip_header, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw Error("cannot compress the workspace: out of memory");
    }
  }
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter() { deflateEnd(&stream_); }

  void write(std::string_view bytes, int flush = Z_NO_FLUSH) {
    stream_.next_in = unsigned_bytes(bytes);
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = writable_bytes(block_);
      stream_.avail_out = static_cast<uInt>(block_.size());
      deflate(&stream_, flush);
      sink_(std::string_view(block_).substr(0, block_.size() - stream_.avail_out));
    } while (stream_.avail_out == 0);
  }

  void finish() { write({}, Z_FINISH); }

 private:
  const Client::Sink& sink_;
  z_stream stream_{};
  std::string block_ = std::string(256 * kibibyte, '\0');
};

std::string folder_to_send(const std::string& workspace) {
  const std::optional<std::string> folder = real_path(workspace);
  if (!folder) {
    refuse_input(SystemError(errno, "use the workspace", printable(workspace)).what());
  }
  if (const auto status = status_of(*folder); !status || !S_ISDIR(status->st_mode)) {
    refuse_input("the workspace " + printable(workspace) + " is no folder");
  }
  const std::string home = real_path(environment_variable("HOME").value_or("/")).value_or("/");
  if (*folder == "/" || is_within(home, *folder)) {
    refuse_input(
        in_backticks(*folder, 300) +
        " cannot be the workspace: it would send your home folder; choose a project's own");
  }
  return *folder;
}

TarSource source_of(const EnvironmentSpec& spec) {
  const std::string folder = folder_to_send(spec.workspace);
  const Home home = Home::locate();
  const std::array own_paths{real_path(home.state_folder), real_path(home.config_file)};
  if (own_paths.front() && is_within(folder, *own_paths.front())) {
    refuse_input(in_backticks(folder, 300) + " cannot be the workspace: it is Provost's own");
  }
  const auto leaves_out = [folder, own_paths, globs = compile_globs(spec.hide)](
                              const std::string& path, bool is_folder) {
    // Such a .git only points to a repository elsewhere on this machine.
    return (path == ".git" && !is_folder) ||
           std::ranges::count(own_paths, std::optional(path_below(folder, path))) > 0 ||
           std::ranges::any_of(globs, [&](const Glob& glob) {
             return is_folder ? glob.matches_all_below(path) : glob.matches(path);
           });
  };
  return {folder, leaves_out, [](const std::string&) {}};
}

std::string digest_of_archive(TarSource source) {
  std::size_t skipped = 0;
  source.skipped = [&](const std::string& reason) {
    if (++skipped <= most_skipped_to_name) {
      remark("left out of the upload: " + reason);
    }
  };
  Sha256 hash;
  pack_tar(source, [&](std::string_view bytes) { hash.update(bytes); });
  if (skipped > most_skipped_to_name) {
    remark("left out of the upload: " + std::to_string(skipped - most_skipped_to_name) + " more");
  }
  return hash.hash();
}

std::string find_or_send(const TarSource& source) {
  Client client;
  try {
    return client.get("/v1/uploads/" + digest_of_archive(source));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
  }
  if (!client.is_remote()) {
    return client.post_stream("/v1/uploads", "application/x-tar",
                              [&](const Client::Sink& sink) { pack_tar(source, sink); });
  }
  return client.post_stream("/v1/uploads", "application/gzip", [&](const Client::Sink& sink) {
    GzipWriter gzip(sink);
    pack_tar(source, [&](std::string_view bytes) { gzip.write(bytes); });
    gzip.finish();
  });
}

}  // namespace

void upload_workspace(EnvironmentSpec& spec) {
  // No copy could be written in place, so the daemon refuses that as a host path.
  if (!spec.has_host_workspace() || spec.write) {
    return;
  }
  // The reply names what arrived, which is something else if the folder changed in between.
  spec.workspace = read_reply<Upload>(find_or_send(source_of(spec))).workspace;
  spec.hide.clear();
}

}  // namespace provost::cli
