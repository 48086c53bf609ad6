// Runs one side of Program::mirror, with the stream between the two in a file.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "contract/command.h"
#include "contract/mirror_protocol.h"
#include "contract/provider_exit.h"
#include "contract/result.h"

namespace provost {

using RunCommand = std::function<Ending(const Command&, const CommandLinks&)>;

struct MirroredFiles {
  Descriptor stream;
  std::uint64_t space = 0;  // as the sender says
};

// The stream is kept in `spool_folder`, without a name. Throws beyond `most_bytes`; 0: no limit.
MirroredFiles take_files(const RunCommand& run, MirrorRequest request,
                         const std::string& spool_folder, std::uint64_t most_bytes);
void give_files(const RunCommand& run, const MirrorRequest& request, const MirroredFiles& files);

FilesDigest digest_files(const RunCommand& run, MirrorRequest request);

}  // namespace provost
