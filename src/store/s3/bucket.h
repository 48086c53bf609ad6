// The objects below one prefix of an S3 bucket. Safe to use from many threads.
//
// A request that finds no server, or gets a 5xx or 429, is sent again for as long as `patience`,
// and then throws `unavailable`.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/http/url.h"
#include "base/time.h"
#include "base/tls/connector.h"
#include "store/s3/signature.h"
#include "store/settings.h"

namespace provost {

struct S3Object {
  std::string key;  // without the prefix
  std::uint64_t size = 0;
  Time written_at;  // by the server's clock
};

class Bucket {
 public:
  // Gives the sink for an object's bytes. It is asked for a new one when a download starts over.
  using Receiver = std::function<std::function<void(std::string_view)>()>;

  Bucket(S3Settings settings, Duration patience);

  // As in "s3://bucket/prefix/".
  std::string name() const;

  void put_if_absent(const std::string& key, std::string_view bytes);
  // Its memory is that of one part, which is 8 MiB or a ten-thousandth of the file.
  void put_file(const std::string& key, int file, std::uint64_t size);

  // False if there is no such object.
  bool get(const std::string& key, const Receiver& receiver);
  std::optional<std::string> get_text(const std::string& key);
  std::vector<S3Object> list(const std::string& key_start);
  void remove(const std::string& key);

 private:
  struct Reply {
    http::Head head;
    std::string body;
  };

  S3Request request_for(std::string_view method, const std::string& key) const;
  Reply send_once(const S3Request& request, const Receiver& receiver);
  // Throws unless the status is 2xx, or the error's code is `accepted`.
  Reply send(const S3Request& request, std::string_view accepted = {},
             const Receiver& receiver = {});
  void put_parts(const std::string& key, const std::string& upload, int file, std::uint64_t size);

  const S3Settings settings_;
  const Duration patience_;
  const http::ServerUrl server_;
  std::unique_ptr<tls::Connector> tls_;
};

}  // namespace provost
