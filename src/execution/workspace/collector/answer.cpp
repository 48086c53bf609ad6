#include "execution/workspace/collector/answer.h"

#include "base/codec.h"
#include "base/frame.h"
#include "base/text.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

constexpr std::size_t data_frame_size = 256 * kibibyte;
// Few enough to fit a frame even if each has the longest path, escaped and in base64 too.
constexpr std::size_t changes_per_frame = 256;
constexpr std::size_t most_shown_paths = 5;

}  // namespace

ByteSink Answer::begin_item(ArtifactKind kind, const std::string& path) {
  flush_data();
  send(CollectFrame::item, to_json_text(CollectedItem{kind, path}));
  return [this](std::string_view bytes) { add_data(bytes); };
}

void Answer::show_packed(std::string_view bytes) const {
  for (std::size_t at = 0; (shows_packed_ || shows_binary_files_) && at < bytes.size();
       at += mebibyte) {
    send(CollectFrame::packed, bytes.substr(at, mebibyte));
  }
}

void Answer::warn(std::string text) {
  warnings_.push_back(std::move(text));
}

void Answer::warn_about(std::string_view path, const std::string& text) {
  PathList& list = path_warnings_[text];
  if (++list.count <= most_shown_paths) {
    list.shown.push_back(shown_path(path));
  }
}

void Answer::finish(const std::vector<Change>& changes, CollectSummary summary) {
  flush_data();
  std::vector<Change> batch;
  for (const Change& change : changes) {
    batch.push_back(change);
    if (batch.size() == changes_per_frame || &change == &changes.back()) {
      send(CollectFrame::changes, to_json_text(std::exchange(batch, {})));
    }
  }
  summary.warnings = warnings_;
  for (const auto& [text, list] : path_warnings_) {
    const std::size_t rest = list.count - list.shown.size();
    summary.warnings.push_back(text + ": " + join(list.shown, ", ") +
                               (rest == 0 ? "" : " and " + std::to_string(rest) + " more"));
  }
  send(CollectFrame::summary, to_json_text(summary));
}

void Answer::add_data(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, data_frame_size - data_.size());
    data_ += part;
    bytes.remove_prefix(part.size());
    if (data_.size() == data_frame_size) {
      flush_data();
    }
  }
}

void Answer::flush_data() {
  if (!data_.empty()) {
    send(CollectFrame::data, data_);
    data_.clear();
  }
}

void Answer::send(CollectFrame type, std::string_view payload) const {
  write_all(output_, encode_frame(type, payload));
}

}  // namespace provost
