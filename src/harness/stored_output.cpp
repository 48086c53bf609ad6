#include "harness/stored_output.h"

#include <sys/mman.h>

#include "base/error.h"

namespace provost {

void announce_stored_output(LiveOperation& live, const Operation& operation,
                            const BlobStore& blobs) {
  for (const auto& [stream, kind] :
       {std::pair{Stream::standard_output, ArtifactKind::standard_output},
        std::pair{Stream::standard_error, ArtifactKind::standard_error}}) {
    if (const Artifact* log = operation.find_artifact(kind)) {
      live.announce_stored_output(stream, log->size, [&blobs, hash = log->content_hash] {
        return blobs.open_checked(hash);
      });
    } else if (operation.proposal.call() != nullptr && operation.result) {
      const std::string& text = stream == Stream::standard_output
                                    ? operation.result->standard_output.text
                                    : operation.result->standard_error.text;
      live.announce_stored_output(stream, text.size(), [text] {
        Descriptor file(check_call(memfd_create("reply", MFD_CLOEXEC), "make a file in memory"));
        write_all(file.get(), text);
        return file;
      });
    }
  }
}

}  // namespace provost
