// Where a daemon keeps its state and its blobs, if not in its home.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/time.h"
#include "base/units.h"

namespace provost {

struct PostgresqlSettings {
  std::string url;            // as libpq takes it, without a password
  std::string password_file;  // read for each new connection; empty for none
  std::string schema = "provost";
};

struct S3Settings {
  std::string endpoint;  // a URL without a path
  std::string bucket;
  std::string prefix;  // empty, or ending in a slash
  std::string region = "us-east-1";
  std::string credentials_file;  // read for each request
  std::optional<std::string> ca_file;
  std::uint64_t cache_size = gibibyte;
};

// It is given the reason, on whichever thread finds that the database is lost.
using LossHandler = std::function<void(const std::string&)>;

// How a daemon shares both with others.
struct Membership {
  std::string replica_id;  // the same for all daemons of one home
  std::string address;     // at which the others reach it
  std::string certificate;
  Duration lease{};        // the silence after which another may take over
  std::string founder_id;  // the home of the lone daemon before them, if that is not this one
};

struct StoreSettings {
  std::optional<PostgresqlSettings> postgresql;
  std::optional<S3Settings> s3;
  std::optional<Membership> membership;
  LossHandler on_loss;
};

}  // namespace provost
