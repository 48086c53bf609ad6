#include "daemon/store_settings.h"

#include "base/http/url.h"
#include "contract/network_rule.h"
#include "contract/validation.h"
#include "daemon/config_values.h"
#include "store/postgresql/address.h"

namespace provost {
namespace {

// A parser for a word of these characters.
auto word_of(std::string_view characters, std::size_t longest, std::string_view expected) {
  return [=](std::string_view text) {
    if (text.empty() || text.size() > longest ||
        text.find_first_not_of(characters) != std::string_view::npos) {
      refuse_input("expected at most " + std::to_string(longest) + " " + std::string(expected));
    }
    return std::string(text);
  };
}

std::string parse_database_url(const std::string& url) {
  for (const http::HostPort& server : PostgresqlAddress::parse(url).servers) {
    if (!Host::parse(server.host)) {
      refuse_input("its host is neither a name nor an address");
    }
  }
  return url;
}

std::string parse_endpoint(std::string_view text) {
  const http::WebUrl url = http::parse_web_url(text);
  if (!url.user_info.empty() || url.target != "/") {
    refuse_input("expected https://HOST[:PORT], without a password, a bucket or another path");
  }
  return std::string(text);
}

std::string parse_prefix(std::string_view text) {
  std::string prefix;
  for (const std::string& segment : split(text, '/')) {
    prefix.append(segment).append("/");
    if (segment == "." || segment == ".." || printable(segment) != segment || prefix.size() > 512) {
      refuse_input("expected at most 512 bytes of text, without `.` or `..` between slashes");
    }
  }
  return prefix;
}

PostgresqlSettings read_postgresql(const Node& section, const std::string& folder) {
  section.allow_only(names("url", "password_file", "schema"));
  PostgresqlSettings settings{.url = parse_at(section.at("url"), parse_database_url)};
  if (const std::optional<Node> file = section.find("password_file")) {
    settings.password_file = file_at(*file, folder);
  }
  if (const std::optional<Node> schema = section.find("schema")) {
    settings.schema = parse_at(*schema, word_of("abcdefghijklmnopqrstuvwxyz0123456789_", 63,
                                                "small letters, digits and underscores"));
  }
  return settings;
}

S3Settings read_s3(const Node& section, const std::string& folder) {
  section.allow_only(
      names("endpoint", "bucket", "prefix", "region", "credentials_file", "ca_file", "cache"));
  const auto parse_word = word_of("abcdefghijklmnopqrstuvwxyz0123456789.-_", 63,
                                  "small letters, digits, dots, hyphens and underscores");
  S3Settings settings{.endpoint = parse_at(section.at("endpoint"), parse_endpoint),
                      .bucket = parse_at(section.at("bucket"), parse_word),
                      .credentials_file = file_at(section.at("credentials_file"), folder)};
  if (const std::optional<Node> prefix = section.find("prefix")) {
    settings.prefix = parse_at(*prefix, parse_prefix);
  }
  if (const std::optional<Node> region = section.find("region")) {
    settings.region = parse_at(*region, parse_word);
  }
  if (const std::optional<Node> file = section.find("ca_file")) {
    settings.ca_file = file_at(*file, folder);
  }
  if (const std::optional<Node> cache = section.find("cache")) {
    settings.cache_size = parse_at(*cache, parse_size);
  }
  return settings;
}

}  // namespace

StoreSettings read_store_settings(const Node& root, const std::string& folder) {
  StoreSettings settings;
  const std::optional<Node> store = root.find("store");
  if (!store) {
    return settings;
  }
  store->allow_only(names("postgresql", "s3"));
  // Not find(), for which an empty section would pass as none.
  for (const auto& [key, section] : store->members()) {
    if (key == "postgresql") {
      settings.postgresql = read_postgresql(section, folder);
    } else {
      settings.s3 = read_s3(section, folder);
    }
  }
  return settings;
}

std::vector<std::string> credential_files_of(const StoreSettings& settings) {
  std::vector<std::string> files;
  if (settings.postgresql) {
    files = PostgresqlAddress::parse(settings.postgresql->url).secret_files;
  }
  if (settings.postgresql && !settings.postgresql->password_file.empty()) {
    files.push_back(settings.postgresql->password_file);
  }
  if (settings.s3) {
    files.push_back(settings.s3->credentials_file);
  }
  return files;
}

}  // namespace provost
