#include "execution/gateway/packages/serving.h"

#include <array>

#include "base/files.h"
#include "base/http/parser.h"
#include "base/json.h"
#include "base/text.h"
#include "execution/gateway/opening.h"
#include "execution/gateway/packages/answering.h"

namespace provost {
namespace {

constexpr Duration longest_installer_silence = std::chrono::seconds(60);
// The body of a refused request is read, or its sender would not get to see why.
constexpr std::uint64_t largest_ignored_body = 256 * mebibyte;

class InstallerPassage {
 public:
  InstallerPassage(Warrant& warrant, PackageMirror& mirror, Host host, std::uint16_t port,
                   Descriptor socket, Ecosystem ecosystem)
      : warrant_(warrant),
        mirror_(mirror),
        host_(std::move(host)),
        port_(port),
        group_(group_of(ecosystem)),
        socket_(std::move(socket)) {}

  void serve() {
    NetworkEvent event = warrant_.event_of({host_.text, port_}, {true, group_});
    event.only_reads = true;
    const NetworkRecorder::Amendment amend = warrant_.record(event);
    try {
      converse();
      socket_.close_in_order();
    } catch (const Denied& denied) {
      warrant_.record(warrant_.event_of({host_.text, port_}, denied.ruling));
    } catch (const Ended&) {  // NOLINT(bugprone-empty-catch): its command or its grant has ended
    } catch (const WireBroken&) {  // NOLINT(bugprone-empty-catch): installers drop idle connections
    } catch (const std::exception& error) {
      event.reason = error.what();
    }
    event.intercepted = tls_ != nullptr;
    event.bytes_sent = registry_client_.traffic().sent;
    event.bytes_received = registry_client_.traffic().received;
    amend(event);
  }

 private:
  Wire& wire() { return tls_ ? static_cast<Wire&>(*tls_) : socket_; }
  void send(std::string_view bytes) {
    wire().send_all(bytes, leash_, instant_in(longest_installer_silence));
  }

  void converse() {
    const auto opening =
        read_opening(socket_, nullptr, true, leash_, instant_in(longest_installer_silence));
    if (opening && opening->protocol == Protocol::tls) {
      const bool names_http = std::ranges::count(opening->hello.protocols, "http/1.1") > 0;
      try {
        tls_ = TlsWire::accept(socket_, warrant_.facilities.authority(), host_,
                               names_http ? "http/1.1" : "", leash_);
      } catch (const WireBroken& error) {
        throw Error("the client did not accept the gateway's certificate (" +
                    std::string(error.what()) + "); it must trust $SSL_CERT_FILE");
      }
    } else if (opening && opening->protocol != Protocol::http1) {
      throw Denied({false, "builtin.protocol", group_ + " grants only HTTP/1.1"});
    }
    for (bool goes_on = opening.has_value(); goes_on;) {
      const std::optional<http::Head> head = read_request();
      if (head) {
        answer(*head);
      }
      goes_on = head && head->keep_alive && !head->is_http_1_0;
    }
    wire().end_sending();
    send("");
  }

  std::optional<http::Head> read_request() {
    const std::unique_ptr<http::Parser> parser = http::Parser::for_request(largest_ignored_body);
    std::array<char, 16 * kibibyte> buffer;
    while (!parser->is_complete()) {
      const std::size_t count =
          wire().await_bytes(buffer, leash_, instant_in(longest_installer_silence));
      if (count == 0) {
        return std::nullopt;
      }
      parser->feed({buffer.data(), count});
      parser->take_body();
    }
    wire().put_back(parser->take_surplus());
    std::optional<http::Head> head = parser->head();
    if (head) {
      drop_own_origin(head->target);
    }
    return head;
  }

  // Where the guest is a proxy, a plain request names its server in the target too.
  void drop_own_origin(std::string& target) const {
    for (const std::uint16_t port : {port_, port_ == 80 ? std::uint16_t{0} : port_}) {
      if (const std::string origin = "http://" + host_.with_port(port);
          target.starts_with(origin + "/")) {
        target.erase(0, origin.size());
      }
    }
  }

  void answer(const http::Head& head) {
    NetworkEvent event = warrant_.event_of({host_.text, port_}, {true, group_});
    event.method = head.method;
    event.path = head.target.substr(0, head.target.find('?'));
    event.intercepted = tls_ != nullptr;
    event.only_reads = true;
    InstallerReply reply;
    int status = 200;
    try {
      reply = find_reply(head, event);
    } catch (const PackageRefused& refused) {
      event = denied(std::move(event), {false, refused.rule, refused.what()});
      status = 403;
    } catch (const Denied& denial) {
      event = denied(std::move(event), denial.ruling);
      status = 403;
    } catch (const PackageMissing& missing) {
      // Installers probe for much that is not there. After a 401 they would ask for a password.
      status = missing.status == 404 || missing.status == 410 ? missing.status : 502;
      status = missing.status == 401 || missing.status == 403 ? 403 : status;
      event.reason = status == missing.status && status != 403 ? "" : missing.what();
    } catch (const Ended&) {
      throw;
    } catch (const Error& error) {
      event.reason = error.what();
      status = 502;
    }
    if (reply.file) {
      event.package = reply.file->package;
    }
    warrant_.record(event);
    status == 200 ? send_reply(head, reply) : send_failure(head, status, event);
    leash_.hold(0);
  }

  static NetworkEvent denied(NetworkEvent event, const NetworkRuling& ruling) {
    event.allowed = false;
    event.rule = ruling.rule;
    event.reason = ruling.reason;
    return event;
  }

  InstallerReply find_reply(const http::Head& head, NetworkEvent& event) {
    const auto registries = mirror_.registries_at(host_, port_);
    if (registries.empty()) {
      throw Ended();
    }
    if (warrant_.log.is_full()) {
      throw Denied(
          {false, "builtin.record-full", "the record of this operation's requests is full"});
    }
    if ((head.method != "GET" && head.method != "HEAD") || head.has_body) {
      throw PackageRefused(
          {"packages.read-only", group_ + " grants reading, and never publishing"});
    }
    if (const std::optional<std::string> path = plain_package_path(head.target)) {
      const InstallerRequest request{host_.with_port(port_), *path,
                                     head.field("Accept").value_or(""), warrant_.rules()};
      if (auto reply = answer_installer(registries, request, registry_client_, event.rule)) {
        return std::move(*reply);
      }
    }
    throw PackageRefused(
        {"packages.unlisted", group_ + " grants packages and their indexes, and this is neither"});
  }

  // An installer must come back each time, or it would not be judged, nor listed.
  void send_head(const std::string& status, const std::string& type, std::uint64_t size) {
    send(http::format_head("HTTP/1.1 " + status, {{"Content-Type", type},
                                                  {"Content-Length", std::to_string(size)},
                                                  {"Cache-Control", "no-store"}}));
  }

  void send_reply(const http::Head& head, const InstallerReply& reply) {
    const int file = reply.file ? reply.file->bytes.get() : -1;
    const std::uint64_t size = reply.file ? status_of(file, "").value().st_size : reply.text.size();
    send_head("200 OK", reply.content_type, size);
    constexpr std::size_t piece = 256 * kibibyte;
    for (std::uint64_t sent = 0; sent < size && head.method != "HEAD"; sent += piece) {
      leash_.check();
      send(reply.file ? read_at(file, sent, piece) : reply.text.substr(sent, piece));
    }
  }

  // pip, apt and Maven show the status line, npm shows `error`, and cargo and Go show plain text.
  void send_failure(const http::Head& head, int status, const NetworkEvent& event) {
    std::string text =
        event.allowed ? "Provost: " : "Provost refused this by the rule " + event.rule + ": ";
    text = event.reason.empty() ? std::string(http::reason_phrase(status))
                                : abbreviate(printable(text + event.reason), 2 * kibibyte);
    const bool is_json = head.field("User-Agent").value_or("").find("npm/") != std::string::npos;
    const std::string body = is_json ? json::serialize(json::object{{"error", text}}) : text + "\n";
    send_head(std::to_string(status) + " " + text,
              is_json ? "application/json" : "text/plain; charset=utf-8", body.size());
    send(head.method == "HEAD" ? "" : body);
  }

  Warrant& warrant_;
  PackageMirror& mirror_;
  Host host_;
  std::uint16_t port_;
  std::string group_;
  Leash leash_{warrant_.allowance, [this] {
                 if (mirror_.registries_at(host_, port_).empty()) {
                   throw Ended();
                 }
               }};
  SocketWire socket_;
  std::unique_ptr<TlsWire> tls_;
  RegistryClient registry_client_{warrant_, leash_};
};

}  // namespace

bool serve_installer(Warrant& warrant, PackageMirror& mirror, const Destination& destination,
                     Descriptor& socket) {
  std::optional<Host> host = Host::parse(destination.host);
  std::vector<std::shared_ptr<GrantedRegistry>> registries;
  try {
    if (host) {
      registries = mirror.registries_at(*host, destination.port);
    }
  } catch (const Error&) {
    // Any host may be the registry, which a wider grant would reach past its package rules.
    warrant.record(warrant.event_of(
        destination, {false, "packages.settings",
                      "the settings of a registry that it is granted can no longer be read"}));
    return true;
  }
  if (registries.empty()) {
    return false;
  }
  InstallerPassage(warrant, mirror, std::move(*host), destination.port, std::move(socket),
                   registries.front()->ecosystem)
      .serve();
  return true;
}

}  // namespace provost
