// Tells a person why nothing happens while the daemon fetches an image for `--image`.
#pragma once

#include <optional>
#include <thread>

#include "base/descriptor.h"
#include "contract/environment_spec.h"

namespace provost::cli {

// Makes one remark if it lives for two seconds, the spec names an image, and standard error is a
// terminal.
class ImageNotice {
 public:
  explicit ImageNotice(const EnvironmentSpec& spec);
  ImageNotice(const ImageNotice&) = delete;
  ImageNotice& operator=(const ImageNotice&) = delete;
  ~ImageNotice();

 private:
  std::optional<Wakeup> done_;
  std::jthread thread_;
};

}  // namespace provost::cli
