#include "execution/scanning/helper/scan_program.h"

#include <unistd.h>

#include <clocale>
#include <optional>
#include <vector>

#include "base/codec.h"
#include "base/frame.h"
#include "execution/scanning/helper/file_walk.h"

namespace provost {
namespace {

constexpr std::size_t largest_compiled_rules = gibibyte;
constexpr std::size_t answer_block_size = 128 * kibibyte;

void answer_job(int file, const ScanJob& job, YaraMatcher* rules) {
  std::string unsent;
  const ScanFrameSink send = [&](ScanFrame type, std::string_view payload) {
    append_frame(unsent, {static_cast<std::uint8_t>(type), 0, payload});
    // A finding goes at once, so that it counts even if the time runs out.
    if (type != ScanFrame::unpacked || unsent.size() >= answer_block_size) {
      write_all(STDIN_FILENO, unsent);
      unsent.clear();
    }
  };
  walk_file(file, job, rules, send);
  send(ScanFrame::done, {});
}

}  // namespace

int scan_main() {
  // In the C locale, libarchive gives no name to a member whose name is not ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  std::optional<YaraMatcher> rules;
  FrameDecoder decoder;
  std::vector<Descriptor> files;
  while (decoder.feed_from(STDIN_FILENO, files)) {
    while (const std::optional<Frame> frame = decoder.next()) {
      const Descriptor file = std::move(files.at(0));
      files.erase(files.begin());
      if (frame->type_as<ScanFrame>() == ScanFrame::rules) {
        rules.emplace(read_to_end(file.get(), largest_compiled_rules, "the compiled rules"));
      } else {
        answer_job(file.get(), from_json_text<ScanJob>(frame->payload, "the job"),
                   rules ? &*rules : nullptr);
      }
    }
  }
  return 0;
}

}  // namespace provost
