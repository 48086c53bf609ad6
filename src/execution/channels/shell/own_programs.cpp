#include "execution/channels/shell/own_programs.h"

#include <algorithm>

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
  AnswerReader(BlobStore& blobs, const SecretStore& secrets, SharedPatterns patterns,
               ArtifactIntake& intake, const std::set<std::string>& suspected)
      : blobs_(blobs),
        secrets_(secrets),
        patterns_(std::move(patterns)),
        suspected_(suspected),
        intake_(intake),
        secrets_in_patch_(suspected) {}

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
    if (type == CollectFrame::packed && writer_) {
      writer_->scan_packed(frame.payload);
      return;
    }
    if (writer_) {
      end_item();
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

  void commit_items() {
    std::size_t position = collection_.blobs.size() - uncommitted_.size();
    for (Blob& blob : intake_.store(std::exchange(uncommitted_, {}))) {
      collection_.blobs[position++].blob = std::move(blob);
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
    writer_ = std::make_unique<ScannedWriter>(
        blobs_, secrets_, patterns_,
        item.kind == ArtifactKind::bundle ? secrets_in_patch_ : suspected_);
    if (item.kind == ArtifactKind::bundle && intake_.has_rules()) {
      writer_->hold_packed();
    }
    collection_.blobs.push_back({std::move(item)});
  }

  void end_item() {
    writer_->finish();
    const ArtifactKind kind = collection_.blobs.back().item.kind;
    if (kind == ArtifactKind::patch) {
      secrets_in_patch_ = writer_->secrets();
    }
    uncommitted_.push_back({kind, std::move(writer_)});
  }

  void add_changes(std::vector<Change> changes) {
    validate_count(collection_.changes.size() + changes.size(), most_changes, "changed files");
    for (Change& change : changes) {
      validate_workspace_path(change.path, "the changed file");
      collection_.changes.push_back(std::move(change));
    }
  }

  BlobStore& blobs_;
  const SecretStore& secrets_;
  SharedPatterns patterns_;
  const std::set<std::string>& suspected_;
  ArtifactIntake& intake_;
  FrameDecoder decoder_;
  std::unique_ptr<ScannedWriter> writer_;
  std::vector<ArtifactIntake::File> uncommitted_;  // the last whole items
  std::set<std::string> secrets_in_patch_;         // which comes before the bundle
  Collection collection_;
  bool has_summary_ = false;
};

// Checks find the files that they name by their paths, and the proposal has those on record anyway.
void mask_names(Collection& collection, const CollectRequest& request,
                const SharedPatterns& patterns) {
  const auto mask_path = [&](std::string& path) {
    std::string masked = redact(patterns, path);
    const bool changes = masked != path && std::ranges::count(request.files, path) == 0;
    if (changes) {
      path = std::move(masked);
    }
    return changes;
  };
  for (CollectedBlob& collected : collection.blobs) {
    if (collected.item.kind == ArtifactKind::file) {
      mask_path(collected.item.path);
    }
  }
  for (Change& change : collection.changes) {
    collection.has_masked_changes = mask_path(change.path) || collection.has_masked_changes;
  }
  std::ranges::for_each(collection.summary.test_setup_changes, mask_path);
  for (std::string& warning : collection.summary.warnings) {
    warning = redact(patterns, warning);
  }
}

}  // namespace

Collection collect_from(Environment& environment, CollectRequest request, BlobStore& blobs,
                        SecretStore& secrets, Scanner* scanner, const std::string& tenant,
                        const std::set<std::string>& suspected) {
  request.layers = environment.layers();
  const SharedPatterns patterns = secrets.patterns(tenant);
  ArtifactIntake intake(scanner, patterns);
  request.show_packed = patterns != nullptr || intake.is_strict();
  request.show_binary_files = true;
  AnswerReader reader(blobs, secrets, patterns, intake, suspected);
  try {
    run_own(environment, Program::collect, input_from_text(to_json_text(request)),
            [&](std::string_view bytes) { reader.feed(bytes); });
  } catch (const Error& error) {
    throw Error(error.kind(), redact(patterns, error.what()));
  }
  Collection collection = reader.finish();
  collection.times = intake.times();
  if (patterns) {
    mask_names(collection, request, patterns);
  }
  return collection;
}

void apply_patch_in(Environment& environment, int patch_file) {
  run_own(environment, Program::apply_patch, input_from_file(patch_file));
}

void put_files_in(Environment& environment, const std::vector<CheckFile>& files) {
  run_own(environment, Program::put_files, input_from_text(to_json_text(files)));
}

}  // namespace provost
