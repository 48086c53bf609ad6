// Takes the answer of Program::screen apart, believing none of it beyond its limits. Texts come out
// as UTF-8 with the tenant's secrets masked, and files are scanned.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/frame.h"
#include "contract/command.h"
#include "contract/screen_protocol.h"
#include "execution/channels/shell/artifact_intake.h"

namespace provost {

struct ScreenAnswer {
  struct File {
    ScreenFile file;
    Blob blob;  // durable
  };

  bool has_acted = false;
  std::size_t last_acting_step = 0;  // counted from 0
  std::vector<PageReport> pages;
  std::vector<DesktopReport> desktops;
  std::vector<PageFinding> findings;
  std::vector<File> files;
};

class ScreenAnswerReader {
 public:
  // `output` gets the text and the problems, unmasked.
  ScreenAnswerReader(BlobStore& blobs, const SecretStore& secrets, Scanner* scanner,
                     SharedPatterns patterns, OutputSink output,
                     std::function<void(std::string_view state)> keep_state)
      : blobs_(blobs),
        secrets_(secrets),
        patterns_(std::move(patterns)),
        intake_(scanner, patterns_),
        output_(std::move(output)),
        keep_state_(std::move(keep_state)) {}

  // Gets the frames that are about a CDP client, as they are. Without it they are an error.
  using ClientSink = std::function<void(const Frame&)>;
  void pass_on(ClientSink sink) { client_ = std::move(sink); }

  void feed(std::string_view bytes);
  // Unless `is_whole`, the program was stopped, and a file that it was sending is dropped.
  ScreenAnswer finish(bool is_whole);

 private:
  void handle(const Frame& frame);
  void begin_file(ScreenFile file);
  void end_file();
  template <class Value>
  void add(const Frame& frame, std::vector<Value>& values);

  BlobStore& blobs_;
  const SecretStore& secrets_;
  SharedPatterns patterns_;
  ArtifactIntake intake_;
  OutputSink output_;
  std::function<void(std::string_view)> keep_state_;
  ClientSink client_;
  FrameDecoder decoder_;
  ScreenFile file_;
  std::unique_ptr<ScannedWriter> writer_;  // of that file
  ScreenAnswer answer_;
  std::size_t reported_bytes_ = 0;
};

}  // namespace provost
