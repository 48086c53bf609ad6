#include "execution/channels/shell/own_programs.h"

#include <future>

#include "base/codec.h"
#include "base/frame.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t commits_at_once = 16;

constexpr Duration own_program_timeout = std::chrono::minutes(30);
constexpr std::uint64_t largest_collection = 32 * gibibyte;
constexpr std::size_t longest_complaint = 2 * kibibyte;

void run_own(Environment& environment, Program program, InputSource input,
             const std::function<void(std::string_view)>& on_output = {}) {
  std::string complaint;
  const auto take_output = [&](Stream stream, std::string_view bytes) {
    if (stream == Stream::standard_error) {
      complaint += bytes.substr(0, longest_complaint - complaint.size());
    } else if (on_output) {
      on_output(bytes);
    }
  };
  const Ending ending = environment.run(
      {.program = program, .timeout = own_program_timeout, .output_limit = largest_collection},
      {.input = std::move(input), .output = take_output});
  if (ending.exit_code != 0 || ending.reason != EndReason::exited) {
    throw Error(trim(complaint).empty()
                    ? std::string(name_of(program)) + " ended with " + describe_ending(ending)
                    : printable(trim(complaint)));
  }
}

// Takes the collector's answer apart, believing none of it beyond its limits.
class AnswerReader {
 public:
  explicit AnswerReader(BlobStore& blobs) : blobs_(blobs) {}

  void feed(std::string_view bytes) {
    decoder_.feed(bytes);
    while (const std::optional<Frame> frame = decoder_.next()) {
      handle(*frame);
    }
  }

  Collection finish() {
    if (!has_summary_ || decoder_.has_partial_frame()) {
      throw Error("the collector's answer is incomplete");
    }
    return std::move(collection_);
  }

 private:
  template <class Value>
  static Value read(const Frame& frame) {
    return from_json_text<Value>(frame.payload, "the collector's answer");
  }

  void handle(const Frame& frame) {
    const auto type = frame.type_as<CollectFrame>();
    if (type == CollectFrame::data && writer_) {
      writer_->write(frame.payload);
      return;
    }
    if (writer_) {
      uncommitted_.push_back(std::exchange(writer_, nullptr));
    }
    if (type != CollectFrame::item || uncommitted_.size() == commits_at_once) {
      commit_items();
    }
    if (type == CollectFrame::item && !has_summary_) {
      begin_item(read<CollectedItem>(frame));
    } else if (type == CollectFrame::changes && !has_summary_) {
      add_changes(read<std::vector<Change>>(frame));
    } else if (type == CollectFrame::summary && !has_summary_) {
      collection_.summary = read<CollectSummary>(frame);
      has_summary_ = true;
    } else {
      throw Error("the collector's answer is out of order");
    }
  }

  // Side by side, because a file system serves syncs that wait together with one flush.
  void commit_items() {
    std::vector<std::future<Blob>> commits;
    commits.reserve(uncommitted_.size());
    for (std::unique_ptr<BlobWriter>& writer : std::exchange(uncommitted_, {})) {
      commits.push_back(std::async(commits.empty() ? std::launch::deferred : std::launch::async,
                                   [owned = std::move(writer)] { return owned->commit(); }));
    }
    std::size_t position = collection_.blobs.size() - commits.size();
    for (std::future<Blob>& commit : commits) {
      collection_.blobs[position++].blob = commit.get();
    }
  }

  void begin_item(CollectedItem item) {
    constexpr std::size_t items_beside_files = 3;
    validate_count(collection_.blobs.size(), most_kept_files + items_beside_files, "kept files");
    validate_workspace_path(item.path, "the collected file");
    if (item.kind != ArtifactKind::file && item.kind != ArtifactKind::patch &&
        item.kind != ArtifactKind::originals && item.kind != ArtifactKind::bundle) {
      throw Error("the collector sent an item that is not its own to make");
    }
    collection_.blobs.push_back({std::move(item)});
    writer_ = blobs_.create();
  }

  void add_changes(std::vector<Change> changes) {
    validate_count(collection_.changes.size() + changes.size(), most_changes, "changed files");
    for (Change& change : changes) {
      validate_workspace_path(change.path, "the changed file");
      collection_.changes.push_back(std::move(change));
    }
  }

  BlobStore& blobs_;
  FrameDecoder decoder_;
  std::unique_ptr<BlobWriter> writer_;
  std::vector<std::unique_ptr<BlobWriter>> uncommitted_;  // of the last whole items
  Collection collection_;
  bool has_summary_ = false;
};

}  // namespace

Collection collect_from(Environment& environment, CollectRequest request, BlobStore& blobs) {
  request.layers = environment.layers();
  AnswerReader reader(blobs);
  run_own(environment, Program::collect, input_from_text(to_json_text(request)),
          [&](std::string_view bytes) { reader.feed(bytes); });
  return reader.finish();
}

void apply_patch_in(Environment& environment, int patch_file) {
  run_own(environment, Program::apply_patch, input_from_file(patch_file));
}

void put_files_in(Environment& environment, const std::vector<CheckFile>& files) {
  run_own(environment, Program::put_files, input_from_text(to_json_text(files)));
}

}  // namespace provost
