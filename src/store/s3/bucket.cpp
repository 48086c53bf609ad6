#include "store/s3/bucket.h"

#include <sys/socket.h>

#include <algorithm>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "base/http/client.h"
#include "base/http/socket.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "store/s3/reply_texts.h"

namespace provost {
namespace {

constexpr std::uint64_t usual_part_size = 8 * mebibyte;
constexpr std::uint64_t most_parts = 10'000;
constexpr std::size_t largest_reply_body = 16 * mebibyte;
constexpr std::chrono::seconds longest_silence(30);
constexpr Duration first_pause(50);
constexpr Duration longest_pause(1000);

bool is_success(const http::Head& head) {
  return head.status / 100 == 2;
}

// S3 can report a failure in the body of a 200.
bool may_pass_by_itself(int status, std::string_view code) {
  return (status >= 500 && status != 501) || status == 429 || code == "InternalError" ||
         code == "SlowDown" || code == "RequestTimeout" || code == "ConditionalRequestConflict";
}

std::string path_of_key(std::string_view key) {
  std::string path;
  for (const std::string& segment : split(key, '/')) {
    path.append("/").append(http::percent_encode(segment));
  }
  return path;
}

std::string host_field(const http::ServerUrl& server) {
  const std::string text = server.address.text();
  return server.address.port == (server.is_https ? 443 : 80) ? text.substr(0, text.rfind(':'))
                                                             : text;
}

std::string as_xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

Bucket::Bucket(S3Settings settings, Duration patience)
    : settings_(std::move(settings)),
      patience_(patience),
      server_(http::parse_server_url(settings_.endpoint)),
      tls_(server_.is_https ? std::make_unique<tls::Connector>(settings_.ca_file) : nullptr) {}

std::string Bucket::name() const {
  return "s3://" + settings_.bucket + "/" + settings_.prefix;
}

void Bucket::put_if_absent(const std::string& key, std::string_view bytes) {
  S3Request request = request_for("PUT", key);
  request.fields.push_back({"if-none-match", "*"});
  request.body = bytes;
  send(request, "PreconditionFailed");
}

void Bucket::put_file(const std::string& key, int file, std::uint64_t size) {
  if (size <= usual_part_size) {
    const std::string bytes = read_at(file, 0, size);
    S3Request request = request_for("PUT", key);
    request.body = bytes;
    send(request);
    return;
  }
  S3Request request = request_for("POST", key);
  request.query = {{"uploads", ""}};
  const std::string upload =
      ReplyTexts(send(request).body).first("InitiateMultipartUploadResult/UploadId");
  try {
    put_parts(key, upload, file, size);
  } catch (const Error&) {
    request.method = "DELETE";
    request.query = {{"uploadId", upload}};
    try {
      send_once(request, {});
    } catch (const Error& error) {
      log_line("cannot abort an upload to " + name() + ": " + error.what());
    }
    throw;
  }
}

void Bucket::put_parts(const std::string& key, const std::string& upload, int file,
                       std::uint64_t size) {
  const std::uint64_t part_size = std::max(usual_part_size, (size / most_parts) + 1);
  std::string parts = "<CompleteMultipartUpload>";
  S3Request request = request_for("PUT", key);
  for (std::uint64_t offset = 0; offset < size; offset += part_size) {
    const std::string bytes = read_at(file, offset, std::min(part_size, size - offset));
    const std::string number = std::to_string((offset / part_size) + 1);
    request.query = {{"partNumber", number}, {"uploadId", upload}};
    request.body = bytes;
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                         as_xml_text(send(request).head.field("ETag").value_or("")));
  }
  parts += "</CompleteMultipartUpload>";
  request.method = "POST";
  request.query = {{"uploadId", upload}};
  request.body = parts;
  // If only the reply to this was lost, the upload is no longer known. The object then tells.
  const Reply reply = send(request, "NoSuchUpload");
  if (ReplyTexts(reply.body).first("CompleteMultipartUploadResult/ETag").empty() &&
      std::ranges::count(list(key), size, &S3Object::size) == 0) {
    throw Error(ErrorKind::unavailable, "an upload to " + name() + " was lost; try again");
  }
}

bool Bucket::get(const std::string& key, const Receiver& receiver) {
  return is_success(send(request_for("GET", key), "NoSuchKey", receiver).head);
}

std::optional<std::string> Bucket::get_text(const std::string& key) {
  Reply reply = send(request_for("GET", key), "NoSuchKey");
  return is_success(reply.head) ? std::optional(std::move(reply.body)) : std::nullopt;
}

std::vector<S3Object> Bucket::list(const std::string& key_start) {
  std::vector<S3Object> objects;
  S3Request request = request_for("GET", "");
  for (std::string next;;) {
    request.query = {{"list-type", "2"}, {"prefix", settings_.prefix + key_start}};
    if (!next.empty()) {
      request.query.insert(request.query.begin(), {"continuation-token", next});
    }
    const ReplyTexts page(send(request).body);
    const std::vector<std::string> keys = page.all("ListBucketResult/Contents/Key");
    const std::vector<std::string> sizes = page.all("ListBucketResult/Contents/Size");
    const std::vector<std::string> times = page.all("ListBucketResult/Contents/LastModified");
    const std::string is_cut = page.first("ListBucketResult/IsTruncated");
    next = page.first("ListBucketResult/NextContinuationToken");
    if (sizes.size() != keys.size() || times.size() != keys.size() ||
        (is_cut != "false" && next.empty())) {
      throw Error("cannot list " + name() + ": the reply is not as S3 gives it");
    }
    for (std::size_t index = 0; index < keys.size(); ++index) {
      objects.push_back({keys[index].substr(std::min(settings_.prefix.size(), keys[index].size())),
                         parse_number<std::uint64_t>(sizes[index]).value_or(0),
                         parse_time(times[index]).value_or(now())});
    }
    if (is_cut == "false") {
      return objects;
    }
  }
}

void Bucket::remove(const std::string& key) {
  send(request_for("DELETE", key), "NoSuchKey");
}

S3Request Bucket::request_for(std::string_view method, const std::string& key) const {
  return {.method = method,
          .path = path_of_key(settings_.bucket + "/" + (key.empty() ? "" : settings_.prefix + key)),
          .fields = {{"host", host_field(server_)}}};
}

// Throws ConnectionLost if the server could not be heard.
Bucket::Reply Bucket::send_once(const S3Request& request, const Receiver& receiver) {
  http::Fields fields = signed_fields(request, S3Credentials::read(settings_.credentials_file),
                                      settings_.region, now());
  Descriptor socket;
  try {
    socket = tls_ ? tls_->connect(server_.address) : http::connect_to_host(server_.address);
  } catch (const Error& error) {
    throw http::ConnectionLost(error.what());
  }
  const timeval silence{.tv_sec = longest_silence.count()};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof silence);
  http::Call call(std::move(socket), {.method = request.method,
                                      .target = http::with_query(request.path, request.query),
                                      .fields = std::move(fields),
                                      .body = request.body,
                                      .patience = longest_silence});
  Reply reply{call.head()};
  if (receiver && is_success(reply.head)) {
    call.read_body(receiver());
    return reply;
  }
  call.read_body([&](std::string_view bytes) {
    if (reply.body.append(bytes).size() > largest_reply_body) {
      throw Error("cannot use " + name() + ": a reply is too large");
    }
  });
  return reply;
}

Bucket::Reply Bucket::send(const S3Request& request, std::string_view accepted,
                           const Receiver& receiver) {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  const std::string failure = "cannot use " + name() + " at " + server_.address.text() + ": ";
  for (Duration pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
    std::string problem;
    try {
      Reply reply = send_once(request, receiver);
      const bool may_be_error = !is_success(reply.head) || request.method == "POST";
      const ReplyTexts texts(may_be_error ? std::string_view(reply.body) : "");
      const std::string code = texts.first("Error/Code");
      if (code.empty() ? is_success(reply.head) : code == accepted) {
        return reply;
      }
      problem = printable(abbreviate(
          trim(fmt::format("{} {} {}", reply.head.status, code, texts.first("Error/Message"))),
          300));
      if (!may_pass_by_itself(reply.head.status, code)) {
        throw Error(failure + problem);
      }
    } catch (const http::ConnectionLost& loss) {
      problem = loss.what();
    }
    deadline = deadline.value_or(std::chrono::steady_clock::now() + patience_);
    if (std::chrono::steady_clock::now() + pause > *deadline) {
      throw Error(ErrorKind::unavailable, failure + problem);
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace provost
