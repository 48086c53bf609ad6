#include "execution/images/local_source.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/validation.h"
#include "execution/images/image_files.h"

namespace provost {
namespace {

// A file that is younger could change again without getting a later time.
constexpr std::chrono::seconds coarsest_file_time(2);

std::string path_of(const BlobLink& link) {
  return link.digest.empty() ? link.path : "blobs/sha256/" + split(link.digest, ':').back();
}

class LocalSource final : public ImageSource {
 public:
  LocalSource(std::string path, std::string tag, BlobStore& spool, std::function<void()> check)
      : path_(std::move(path)), tag_(std::move(tag)), spool_(spool), check_(std::move(check)) {}

  std::string name() const override { return tag_.empty() ? path_ : path_ + ":" + tag_; }

  std::optional<std::string> identify() override {
    const std::optional<struct stat> status = status_of(path_);
    if (!status || !S_ISREG(status->st_mode) ||
        Time(std::chrono::seconds(status->st_ctim.tv_sec)) > now() - coarsest_file_time) {
      return std::nullopt;
    }
    return printable(name()) + "@" + std::to_string(status->st_ino) + "." +
           std::to_string(status->st_ctim.tv_sec) + "." + std::to_string(status->st_size);
  }

  OciImage describe() override {
    const ImageFiles& files = files_.emplace(path_, spool_, check_);
    if (files.has("index.json")) {
      return read_layout_image(
          files.read_document("index.json"), tag_,
          [&](const BlobLink& link, DocumentKind) { return files.read_document(path_of(link)); });
    }
    if (!files.has("manifest.json")) {
      refuse_input(
          "it has neither index.json nor manifest.json, so it is no OCI layout and does not come "
          "from `docker save`");
    }
    return read_saved_image(files.read_document("manifest.json"), tag_,
                            [&](const std::string& path) { return files.read_document(path); });
  }

  void read_layer(const BlobLink& layer, const ByteSink& sink) override {
    files_.value().read(path_of(layer), sink);
  }

 private:
  std::string path_;
  std::string tag_;
  BlobStore& spool_;
  std::function<void()> check_;
  std::optional<ImageFiles> files_;
};

}  // namespace

std::unique_ptr<ImageSource> open_local_source(const std::string& place, BlobStore& spool,
                                               std::function<void()> check) {
  validate_absolute_path(place, "the image's path");
  // Both a path and a tag may hold colons, so the longest path that exists is meant.
  int failure = ENOENT;
  for (std::size_t end = place.size(); end != std::string::npos; end = place.rfind(':', end - 1)) {
    if (std::optional<std::string> path = real_path(place.substr(0, end))) {
      return std::make_unique<LocalSource>(
          std::move(*path), place.substr(std::min(end + 1, place.size())), spool, std::move(check));
    }
    failure = errno;
  }
  refuse_input(SystemError(failure, "use the image", printable(place)).what());
}

}  // namespace provost
