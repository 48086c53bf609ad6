#include "cli/image_notice.h"

#include <unistd.h>

#include "cli/terminal.h"

namespace provost::cli {

ImageNotice::ImageNotice(const EnvironmentSpec& spec) {
  if (spec.image.empty() || isatty(STDERR_FILENO) == 0) {
    return;
  }
  thread_ = std::jthread([done = done_.emplace().descriptor(), image = spec.image] {
    if (!wait_readable(done, std::chrono::seconds(2))) {
      remark("waiting for an environment of " + image +
             "; if the image is new, `provost template import` fetches it with progress");
    }
  });
}

ImageNotice::~ImageNotice() {
  if (done_) {
    done_->wake();
  }
}

}  // namespace provost::cli
