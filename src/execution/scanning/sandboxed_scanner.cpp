#include "execution/scanning/sandboxed_scanner.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/codec.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/hash.h"
#include "base/unix_socket.h"
#include "execution/providers/local/helper_sandbox.h"

namespace provost {
namespace {

// Above the longest path of a member, so that no secret in one is cut before it can be masked.
constexpr std::size_t longest_finding = 32 * kibibyte;
// In multiples of the time for one file.
constexpr int session_time_factor = 5;

// With an offset of its own, and not for writing.
Descriptor reopen_for_reading(int file) {
  return open_file("/proc/self/fd/" + std::to_string(file), O_RDONLY);
}

// A running `provostd scan`.
class ScanHelper {
 public:
  explicit ScanHelper(LocalHost& host) {
    auto sockets = make_socket_pair(SOCK_STREAM);
    socket_ = std::move(sockets.first);
    widen_socket(sockets.second.get());
    ending_ =
        std::async(std::launch::async, [this, &host, far = std::move(sockets.second)]() mutable {
          const Descriptor input = std::move(far);
          run_helper(host, {.arguments = {"scan"}, .input_file = input.get(), .stop = &stop_});
        });
  }
  ScanHelper(const ScanHelper&) = delete;
  ScanHelper& operator=(const ScanHelper&) = delete;
  ~ScanHelper() { stop_.wake(); }

  void send(ScanFrame type, std::string_view payload, int file) {
    const Descriptor readable = reopen_for_reading(file);
    try {
      send_with_descriptors(socket_.get(), encode_frame(type, payload), std::array{readable.get()});
    } catch (const SystemError&) {
      fail();
    }
  }

  // Nothing once the deadline has passed.
  std::optional<Frame> receive(std::chrono::steady_clock::time_point deadline) {
    while (true) {
      if (std::optional<Frame> frame = decoder_.next()) {
        return frame;
      }
      const auto left = std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now());
      if (left <= Duration::zero() || !wait_readable(socket_.get(), left)) {
        return std::nullopt;
      }
      if (!decoder_.feed_from(socket_.get())) {
        fail();
      }
    }
  }

 private:
  // With what the helper said, if anything.
  [[noreturn]] void fail() {
    stop_.wake();
    ending_.get();
    throw Error("it ended without an answer");
  }

  Descriptor socket_;
  FrameDecoder decoder_;
  Wakeup stop_;
  std::future<void> ending_;  // last, because it waits for the thread that uses the others
};

void add_finding(std::vector<std::string>& findings, std::string_view text) {
  text = text.substr(0, longest_finding);
  if (findings.size() < ScanFindings::most_of_a_kind && std::ranges::count(findings, text) == 0) {
    findings.emplace_back(text);
  }
}

void add_member(ScanReport& report, std::string_view payload) {
  const std::size_t end = payload.find('\0');
  if (end > longest_finding) {
    throw Error("its answer has a member without a path");
  }
  if (report.members.size() == ScanReport::most_members) {
    report.has_more_members = true;
  } else {
    report.members.emplace_back(payload.substr(0, end),
                                payload.substr(end + 1, ScanReport::member_bytes_kept));
  }
}

void note_problem(ScanReport& report, std::string_view text) {
  if (!report.problem) {
    report.problem = text.substr(0, longest_finding);
  }
}

class HelperSession : public ScanSession {
 public:
  HelperSession(LocalHost& host, std::shared_ptr<const ScanSettings> settings)
      : host_(host), settings_(std::move(settings)) {}

  ScanReport scan(int descriptor, const ScanRequest& request) override {
    ScanReport report;
    if (const Duration most = session_time_factor * settings_->limits.time; time_spent_ >= most) {
      report.problem = "the files before it took more than " + format_duration(most) + " to scan";
      return report;
    }
    const auto began = std::chrono::steady_clock::now();
    fill(report, descriptor, request);
    time_spent_ += std::chrono::steady_clock::now() - began;
    return report;
  }

 private:
  void fill(ScanReport& report, int descriptor, const ScanRequest& request) {
    try {
      if (ask(descriptor, request, report)) {
        return;
      }
      note_problem(report, "its scan takes more than " + format_duration(settings_->limits.time) +
                               " (`scan.time`)");
    } catch (const std::exception& error) {
      note_problem(report, std::string("the scanner failed: ") + error.what());
    }
    helper_.reset();
  }

  void start() {
    helper_.emplace(host_);
    if (const std::string& compiled = settings_->rules.bytes; !compiled.empty()) {
      const Descriptor rules(check_call(memfd_create("rules", MFD_CLOEXEC), "hold the rules"));
      write_all(rules.get(), compiled);
      helper_->send(ScanFrame::rules, {}, rules.get());
    }
  }

  // False if the time ran out.
  bool ask(int descriptor, const ScanRequest& request, ScanReport& report) {
    if (!helper_) {
      start();
    }
    ScanJob job{request.format, settings_->limits, request.wanted_members,
                request.on_unpacked != nullptr};
    // Projects have damaged archives among their fixtures, and nothing in one could be withheld.
    job.forgives_damage = job.format == ScanFormat::patch && !job.show_unpacked &&
                          settings_->rules.bytes.empty() && !settings_->withholds_token_shapes;
    const auto deadline = std::chrono::steady_clock::now() + job.limits.time;
    helper_->send(ScanFrame::job, to_json_text(job), descriptor);
    while (const std::optional<Frame> frame = helper_->receive(deadline)) {
      const auto type = frame->type_as<ScanFrame>();
      if (type == ScanFrame::done) {
        return true;
      }
      if (type == ScanFrame::signature) {
        add_finding(report.signatures, frame->payload);
      } else if (type == ScanFrame::token_shape) {
        add_finding(report.token_shapes, frame->payload);
      } else if (type == ScanFrame::problem) {
        note_problem(report, frame->payload);
      } else if (type == ScanFrame::member) {
        add_member(report, frame->payload);
      } else if (type == ScanFrame::unpacked && job.show_unpacked) {
        request.on_unpacked(frame->payload);
      } else {
        throw Error("its answer is out of order");
      }
    }
    return false;
  }

  LocalHost& host_;
  std::shared_ptr<const ScanSettings> settings_;
  std::optional<ScanHelper> helper_;
  std::chrono::steady_clock::duration time_spent_{};
};

}  // namespace

ScanReport SandboxedScanner::scan(int descriptor, const ScanRequest& request) {
  return begin_session()->scan(descriptor, request);
}

std::unique_ptr<ScanSession> SandboxedScanner::begin_session() {
  return std::make_unique<HelperSession>(host_, settings_());
}

std::string SandboxedScanner::edition() const {
  const std::shared_ptr<const ScanSettings> settings = settings_();
  return settings->rules.bytes.empty()
             ? ""
             : sha256(settings->rules.source_hash + to_json_text(settings->limits));
}

}  // namespace provost
