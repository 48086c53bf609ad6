#include "execution/gateway/opening.h"

#include <array>

#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t longest_opening = 64 * kibibyte;

// A record of any type, and the first byte of its version.
bool starts_like_tls(std::string_view bytes) {
  return bytes[0] >= 20 && bytes[0] <= 23 && (bytes.size() < 2 || bytes[1] == 3);
}

std::optional<Protocol> recognise_line(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n \t"), bytes.size()));
  const std::size_t end = bytes.find('\n');
  const std::string line = lower_case(bytes.substr(0, end));
  // All that a method may have: a page's script can choose any.
  const std::size_t gap =
      line.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~");
  if (gap != std::string::npos && line[gap] != ' ' && line[gap] != '\t') {
    return Protocol::other;
  }
  // A browser sends such a method only before a path. Git's own protocol starts much like that.
  const bool is_odd = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_") < gap;
  if (is_odd && gap != std::string::npos &&
      (!std::string_view(" /").starts_with(line.substr(gap, 2)) ||
       line.find('\0') != std::string::npos)) {
    return Protocol::other;
  }
  if (end == std::string::npos) {
    return std::nullopt;
  }
  const std::string_view words = trim(line);
  return words.substr(words.find_last_of(" \t") + 1).starts_with("http/") ? Protocol::http1
                                                                          : Protocol::other;
}

class OpeningReader {
 public:
  std::optional<Opening> feed(std::string_view more) {
    bytes += more;
    if (hello_reader_) {
      const std::optional<ClientHello> hello = hello_reader_->feed(more);
      return hello ? std::optional(Opening{Protocol::tls, *hello}) : std::nullopt;
    }
    const std::optional<Protocol> protocol = recognise_protocol(bytes);
    if (protocol == Protocol::tls) {
      hello_reader_.emplace();
      return feed(std::exchange(bytes, {}));
    }
    return protocol ? std::optional(Opening{*protocol}) : std::nullopt;
  }

  bool is_within_hello() const { return hello_reader_.has_value(); }

  std::string bytes;

 private:
  std::optional<ClientHelloReader> hello_reader_;
};

bool has_spoken(Wire& server, std::span<char> buffer) {
  const std::optional<std::size_t> count = server.receive(buffer);
  server.put_back({buffer.data(), count.value_or(0)});
  return count.has_value();
}

}  // namespace

std::optional<Protocol> recognise_protocol(std::string_view first_bytes) {
  if (first_bytes.empty() || starts_like_tls(first_bytes)) {
    return first_bytes.size() < 2 ? std::nullopt : std::optional(Protocol::tls);
  }
  constexpr std::string_view http2_preface = "PRI * HTTP/2";
  if (first_bytes.starts_with(http2_preface)) {
    return Protocol::http2;
  }
  if (http2_preface.starts_with(first_bytes)) {
    return std::nullopt;
  }
  const std::optional<Protocol> protocol = recognise_line(first_bytes);
  // A method can start so too.
  if (protocol == Protocol::other && first_bytes.starts_with("SSH-")) {
    return Protocol::ssh;
  }
  return !protocol && first_bytes.size() > longest_opening ? Protocol::http1 : protocol;
}

std::optional<Opening> read_opening(Wire& client, Wire* server, bool is_web, Leash& leash,
                                    Instant until) {
  OpeningReader reader;
  std::optional<Opening> opening;
  std::array<char, 16 * kibibyte> buffer;
  while (!opening) {
    const std::optional<std::size_t> count = client.receive(buffer);
    if (count == 0U && (reader.is_within_hello() || (reader.bytes.empty() && server == nullptr))) {
      throw Ended();
    }
    if (count.value_or(0) > 0) {
      opening = reader.feed({buffer.data(), *count});
      const bool may_pause = is_web || reader.is_within_hello();
      until = may_pause ? Instant::max() : instant_in(std::chrono::seconds(1));
      if (reader.bytes.size() > 4 * longest_opening) {
        throw Error(ErrorKind::invalid, "its ClientHello is too large");
      }
      continue;
    }
    std::array watched{pollfd{client.descriptor(), POLLIN},
                       pollfd{server != nullptr ? server->descriptor() : -1, POLLIN}};
    if (count) {
      opening = Opening{};
    } else if (server != nullptr && has_spoken(*server, buffer)) {
      opening = Opening{Protocol::server_first};
    } else if (!leash.wait(watched, until)) {
      if (reader.bytes.empty()) {
        return std::nullopt;
      }
      opening = Opening{};
    }
  }
  client.put_back(reader.bytes);
  return opening;
}

}  // namespace provost
