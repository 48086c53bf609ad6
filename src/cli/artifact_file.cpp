#include "cli/artifact_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"

namespace provost::cli {

void save_artifact(Client& client, const Artifact& artifact, const std::string& path) {
  const std::optional<struct stat> existing = status_of(path);
  if (existing && !S_ISREG(existing->st_mode)) {
    client.fetch(artifact, open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0666).get());
    return;
  }
  const std::string partial = path + ".partial-" + std::to_string(getpid());
  const Descriptor file =
      open_file(partial, O_WRONLY | O_CREAT | O_EXCL, existing ? existing->st_mode & 0777 : 0666);
  try {
    client.fetch(artifact, file.get());
    check_call(std::rename(partial.c_str(), path.c_str()), "write", path);
  } catch (const Error&) {
    unlink(partial.c_str());
    throw;
  }
}

}  // namespace provost::cli
