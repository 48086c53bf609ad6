// A guest whose every word is written down before the command runs, and an Egress that takes notes.
#pragma once

#include <sys/socket.h>

#include <functional>
#include <string>
#include <vector>

#include "base/unix_socket.h"
#include "execution/providers/guest_connection.h"

namespace provost {

class RecordingEgress : public Egress {
 public:
  bool on = true;
  std::function<void()> when_revoked = [] {};
  std::vector<std::string> calls;
  std::vector<Descriptor> sockets;

  bool is_on() const override { return on; }
  void carry(const Destination& destination, Descriptor socket) override {
    calls.push_back("carry " + destination.host + ":" + std::to_string(destination.port));
    sockets.push_back(std::move(socket));
  }
  void note_refused(const Destination& destination) override {
    calls.push_back("refused " + destination.host + ":" + std::to_string(destination.port));
  }
  void serve_ssh_agent(Descriptor socket) override {
    calls.emplace_back("agent");
    sockets.push_back(std::move(socket));
  }
  void revoke() override { when_revoked(); }
};

// All that it says must fit in a socket's buffer.
class ScriptedGuest {
 public:
  RecordingEgress egress;
  std::string output;
  CommandLinks links{.output = [this](Stream, std::string_view bytes) { output += bytes; },
                     .egress = &egress};

  int stream() const { return ends_.second.get(); }

  void say(std::string_view bytes, const std::vector<int>& descriptors = {}) const {
    send_with_descriptors(stream(), bytes, descriptors);
  }

  // In place of run().
  GuestStream take_daemon_end() { return GuestStream(std::move(ends_.first)); }

  CommandEnd run() {
    shutdown(stream(), SHUT_WR);
    return GuestConnection(std::move(ends_.first)).run({.argv = {"true"}}, links);
  }

 private:
  std::pair<Descriptor, Descriptor> ends_ = make_socket_pair(SOCK_STREAM);
};

}  // namespace provost
