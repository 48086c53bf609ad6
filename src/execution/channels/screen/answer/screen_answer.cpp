#include "execution/channels/screen/answer/screen_answer.h"

#include "base/codec.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_reported_text = 8 * kibibyte;
constexpr std::size_t longest_reported_list = 1000;
constexpr std::size_t most_reports = 256;
constexpr std::size_t most_reported_bytes = 64 * mebibyte;
constexpr std::size_t most_screen_files = 256;

// Masked before it is cut, which could leave a part of a secret.
// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
void tame(json::value& value, const SharedPatterns& patterns) {
  if (json::string* text = value.if_string()) {
    *text =
        abbreviate(patterns ? redact(patterns, *text) : std::string(*text), longest_reported_text);
  } else if (json::array* items = value.if_array()) {
    items->resize(std::min(items->size(), longest_reported_list));
    for (json::value& item : *items) {
      tame(item, patterns);
    }
  } else if (json::object* members = value.if_object()) {
    for (json::key_value_pair& member : *members) {
      tame(member.value(), patterns);
    }
  }
}

}  // namespace

template <class Value>
void ScreenAnswerReader::add(const Frame& frame, std::vector<Value>& values) {
  const std::string source = "the driver's answer";
  validate_count(values.size() + 1, most_reports, "reports in " + source);
  reported_bytes_ += frame.payload.size();
  validate_count(reported_bytes_, most_reported_bytes, "bytes of reports in " + source);
  json::value value = parse_json(frame.payload, source);
  tame(value, patterns_);
  values.push_back(from_json_text<Value>(json::serialize(value), source));
}

void ScreenAnswerReader::feed(std::string_view bytes) {
  decoder_.feed(bytes);
  while (const std::optional<Frame> frame = decoder_.next()) {
    handle(*frame);
  }
}

ScreenAnswer ScreenAnswerReader::finish(bool is_whole) {
  if (is_whole && decoder_.has_partial_frame()) {
    throw Error("the driver's answer is incomplete");
  }
  if (is_whole) {
    end_file();
  }
  return std::move(answer_);
}

void ScreenAnswerReader::handle(const Frame& frame) {
  const auto type = frame.type_as<ScreenFrame>();
  if (type == ScreenFrame::data && writer_) {
    writer_->write(frame.payload);
    return;
  }
  end_file();
  if (client_ && (type == ScreenFrame::attached || type == ScreenFrame::messages ||
                  type == ScreenFrame::call)) {
    client_(frame);
    return;
  }
  switch (type) {
    case ScreenFrame::text:
      output_(Stream::standard_output, frame.payload);
      break;
    case ScreenFrame::problem:
      output_(Stream::standard_error, frame.payload);
      break;
    case ScreenFrame::acting:
      answer_.has_acted = true;
      answer_.last_acting_step = answer_.pages.size() + answer_.desktops.size();
      break;
    case ScreenFrame::page:
      add(frame, answer_.pages);
      break;
    case ScreenFrame::desktop:
      add(frame, answer_.desktops);
      break;
    case ScreenFrame::finding:
      add(frame, answer_.findings);
      break;
    case ScreenFrame::file: {
      std::vector<ScreenFile> files;
      add(frame, files);
      begin_file(std::move(files.front()));
      break;
    }
    case ScreenFrame::state:
      keep_state_(frame.payload);
      break;
    default:
      throw Error("the driver's answer is out of order");
  }
}

void ScreenAnswerReader::begin_file(ScreenFile file) {
  validate_count(answer_.files.size() + 1, most_screen_files, "files of one step");
  validate_workspace_path(file.path, "the driver's file");
  file_ = std::move(file);
  writer_ = std::make_unique<ScannedWriter>(blobs_, secrets_, patterns_);
}

void ScreenAnswerReader::end_file() {
  if (writer_) {
    writer_->finish();
    // The others are the driver's own pictures and recordings.
    const bool is_download = file_.kind == ScreenFileKind::download;
    std::vector<ArtifactIntake::File> files;
    files.push_back(
        {is_download ? ArtifactKind::download : ArtifactKind::screenshot, std::move(writer_)});
    answer_.files.push_back({file_, intake_.store(std::move(files)).at(0)});
  }
}

}  // namespace provost
