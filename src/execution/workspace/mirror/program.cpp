#include <endian.h>
#include <unistd.h>

#include <cstring>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/frame.h"
#include "base/hash.h"
#include "contract/provider_exit.h"
#include "execution/workspace/mirror/mirror.h"

namespace provost {
namespace {

// Blocks of zeros are left out, since file systems differ in what they keep as holes.
void hash_data(std::string_view payload, Sha256& hash) {
  constexpr std::size_t block_size = 512;
  std::uint64_t offset = 0;
  std::memcpy(&offset, payload.data(), sizeof offset);
  for (std::size_t at = sizeof offset; at < payload.size(); at += block_size) {
    if (const std::string_view block = payload.substr(at, block_size);
        block.find_first_not_of('\0') != std::string_view::npos) {
      hash.update(fmt::format("{} {} ", be64toh(offset) + at - sizeof offset, block.size()));
      hash.update(block);
    }
  }
}

// Of what a sender would send, less what a receiver does not keep and less the times.
FilesDigest digest_of(const MirrorRequest& request) {
  Sha256 hash;
  std::uint64_t count = 0;
  FrameDecoder decoder;
  send_mirror({.folders = request.folders}, [&](std::string_view frames) {
    decoder.feed(frames);
    while (const std::optional<Frame> frame = decoder.next()) {
      const auto type = frame->type_as<MirrorFrame>();
      if (type == MirrorFrame::data) {
        hash_data(frame->payload, hash);
        continue;
      }
      const std::string_view kept =
          frame->payload.substr(0, type == MirrorFrame::close ? 8 : std::string_view::npos);
      hash.update(
          fmt::format("{} {} {} {}", frame->type, frame->channel & 0777, kept.size(), kept));
      count += type == MirrorFrame::enter || type == MirrorFrame::file || type == MirrorFrame::link
                   ? 1
                   : 0;
    }
  });
  return {count, hash.hash()};
}

}  // namespace

void run_mirror(std::string_view request) {
  const auto read = from_json_text<MirrorRequest>(request, "the request to mirror");
  if (read.side == MirrorSide::digest) {
    write_all(STDERR_FILENO, to_json_text(digest_of(read)));
  } else if (read.side == MirrorSide::sender) {
    const std::uint64_t space =
        send_mirror(read, [](std::string_view frames) { write_all(STDOUT_FILENO, frames); });
    write_all(STDERR_FILENO, std::to_string(space));
  } else {
    receive_mirror(read, STDIN_FILENO);
    if (!read.next_index.empty()) {
      send_mirror(read, {});
    }
  }
}

}  // namespace provost
