// An image on this machine: an OCI layout or what `docker save` writes, as a folder or a tar file.
#pragma once

#include <memory>

#include "execution/images/image_source.h"

namespace provost {

class BlobStore;

// `place` is PATH[:TAG], with an absolute path. `check` throws to stop long work.
std::unique_ptr<ImageSource> open_local_source(const std::string& place, BlobStore& spool,
                                               std::function<void()> check);

}  // namespace provost
