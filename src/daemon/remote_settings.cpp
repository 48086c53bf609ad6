#include "daemon/remote_settings.h"

#include "base/http/url.h"
#include "contract/validation.h"
#include "daemon/config_values.h"

namespace provost {
namespace {

std::uint64_t parse_upload_size(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  if (bytes < mebibyte || bytes > 1024 * gibibyte) {
    refuse_input("it must be from 1M to 1T, and a number without a unit is bytes");
  }
  return bytes;
}

Duration parse_whole_seconds(std::string_view text) {
  const Duration duration = parse_duration(text);
  if (duration < std::chrono::seconds(1)) {
    refuse_input("the least is 1s");
  }
  return duration;
}

std::string parse_authority_url(std::string_view text) {
  if (!http::parse_web_url(text).user_info.empty()) {
    refuse_input("the URL cannot hold a user name or a password");
  }
  return std::string(text);
}

}  // namespace

std::optional<tls::CertificateFiles> read_tls(const Node& root, const std::string& folder) {
  for (const auto& [key, section] : root.members()) {
    // An empty `tls:` must not pass for one.
    if (key != "tls") {
      continue;
    }
    if (section.value().is_null() || !root.find("listen")) {
      section.refuse("it needs a `certificate` and a `key`, and `listen` beside it");
    }
    section.allow_only(names("certificate", "key"));
    return tls::CertificateFiles{file_at(section.at("certificate"), folder),
                                 file_at(section.at("key"), folder)};
  }
  return std::nullopt;
}

UploadLimits read_upload_limits(const Node& root) {
  UploadLimits limits;
  const std::optional<Node> section = root.find("uploads");
  if (!section) {
    return limits;
  }
  section->allow_only(names("max_size", "max_total", "retention"));
  if (const std::optional<Node> size = section->find("max_size")) {
    limits.max_size = parse_at(*size, parse_upload_size);
  }
  if (const std::optional<Node> total = section->find("max_total")) {
    limits.max_total = parse_at(*total, parse_upload_size);
  }
  if (const std::optional<Node> retention = section->find("retention")) {
    limits.retention = parse_at(*retention, parse_whole_seconds);
  }
  return limits;
}

TimestampSettings read_timestamp_settings(const Node& root, const std::string& folder) {
  TimestampSettings settings;
  const std::optional<Node> section = root.find("audit");
  if (!section) {
    return settings;
  }
  section->allow_only(names("timestamp_authority", "timestamp_ca_file", "timestamp_interval"));
  settings.authority = parse_at(section->at("timestamp_authority"), parse_authority_url);
  settings.ca_file = file_at(section->at("timestamp_ca_file"), folder);
  if (const std::optional<Node> interval = section->find("timestamp_interval")) {
    settings.interval = parse_at(*interval, parse_whole_seconds);
  }
  return settings;
}

}  // namespace provost
