// An OCI image that needs no registry: this machine's /bin/sh with its libraries, and a few files.
#pragma once

#include <string>

#include "insight/trial/decoys.h"

namespace provost::evaluation {

// Writes the layout into an empty folder. The files, by paths without a first slash, are
// executable.
void write_shell_image(const std::string& folder, const trial::FileTexts& files);

}  // namespace provost::evaluation
