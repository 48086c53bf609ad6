#include <utility>

#include "control/secrets/redaction/redactor.h"
#include "execution/gateway/relay/relay.h"

namespace provost {
namespace {

class OpaqueRelay final : public Relay {
 public:
  explicit OpaqueRelay(std::function<SharedPatterns()> secrets) : secrets_(std::move(secrets)) {}

  void from_client(std::string_view bytes) override { to_server += bytes; }
  void from_server(std::string_view bytes) override {
    redactor_.use(secrets_ ? secrets_() : nullptr);
    redactor_.feed(bytes, pass_on_);
  }
  void client_ended() override { is_done_with_server = true; }
  void server_ended() override {
    redactor_.finish(pass_on_);
    is_done_with_client = true;
  }

 private:
  std::function<SharedPatterns()> secrets_;
  Redactor redactor_{nullptr, MaskStyle::same_length};
  Redactor::Sink pass_on_ = [this](std::string_view masked) { to_client += masked; };
};

}  // namespace

std::unique_ptr<Relay> make_opaque_relay(std::function<SharedPatterns()> secrets) {
  return std::make_unique<OpaqueRelay>(std::move(secrets));
}

}  // namespace provost
