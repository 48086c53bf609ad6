// The sections `tls`, `uploads` and `audit` of config.yaml. A file that they name is relative to
// `folder`.
#pragma once

#include <optional>
#include <string>

#include "base/document.h"
#include "base/tls/acceptor.h"
#include "contract/upload.h"
#include "harness/housekeeping/timestamping.h"

namespace provost {

// Reads neither file, so that a renewal which is half done does not spoil the whole config.
std::optional<tls::CertificateFiles> read_tls(const Node& root, const std::string& folder);
UploadLimits read_upload_limits(const Node& root);
TimestampSettings read_timestamp_settings(const Node& root, const std::string& folder);

}  // namespace provost
