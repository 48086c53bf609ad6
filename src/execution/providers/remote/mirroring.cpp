#include "execution/providers/remote/mirroring.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

// Returns what it wrote to standard error.
std::string run_mirror_side(const RunCommand& run, const MirrorRequest& request, InputSource input,
                            int output, std::uint64_t most_bytes) {
  std::string said;
  const auto take = [&](Stream stream, std::string_view bytes) {
    if (stream == Stream::standard_error) {
      said += bytes.substr(0, kibibyte - said.size());
    } else if (output >= 0) {
      write_all(output, bytes);
    }
  };
  const Ending ending = run({.program = Program::mirror,
                             .argv = {to_json_text(request)},
                             .timeout = std::chrono::minutes(30),
                             .output_limit = most_bytes},
                            {.input = std::move(input), .output = take});
  if (!ending.succeeded()) {
    constexpr std::string_view prefix = "provost: ";
    throw Error("cannot copy the environment's files: " +
                (said.starts_with(prefix) ? printable(trim(said.substr(prefix.size())))
                                          : describe_ending(ending)));
  }
  return said;
}

}  // namespace

MirroredFiles take_files(const RunCommand& run, MirrorRequest request,
                         const std::string& spool_folder, std::uint64_t most_bytes) {
  const std::string path = path_below(spool_folder, new_id("files"));
  MirroredFiles files{open_file(path, O_RDWR | O_CREAT | O_EXCL)};
  unlink(path.c_str());
  request.side = MirrorSide::sender;
  files.space =
      parse_number<std::uint64_t>(run_mirror_side(run, request, {}, files.stream.get(), most_bytes))
          .value_or(0);
  return files;
}

void give_files(const RunCommand& run, const MirrorRequest& request, const MirroredFiles& files) {
  lseek(files.stream.get(), 0, SEEK_SET);
  run_mirror_side(run, request, input_from_file(files.stream.get()), -1, mebibyte);
}

FilesDigest digest_files(const RunCommand& run, MirrorRequest request) {
  request.side = MirrorSide::digest;
  return from_json_text<FilesDigest>(run_mirror_side(run, request, {}, -1, mebibyte),
                                     "the digest of the files");
}

}  // namespace provost
