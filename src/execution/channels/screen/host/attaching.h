// A request that attaches a CDP client or a viewer, in the driver's process and in that of `ask`.
#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "execution/channels/screen/driver.h"
#include "execution/channels/screen/host/viewers.h"

namespace provost {

class AttachedClients {
 public:
  explicit AttachedClients(ScreenDriver& driver) : driver_(driver), viewers_(driver) {}

  // Hands the socket to the driver, or else answers with its refusal.
  void add(ScreenRequest request, Descriptor socket);
  // Ends the answers of those that have left, each with the tabs, the downloads and the state as
  // they are now.
  void report_to_detached();

  // When it is readable, call attend_viewers().
  int descriptor() const { return viewers_.descriptor(); }
  void attend_viewers();
  // While a person has taken over, nothing else acts on the screen or looks at it. Answers a
  // request that would, and returns whether it did.
  bool turns_away(const ScreenRequest& request, int socket) const;

 private:
  void report_to(const std::vector<Descriptor>& left);

  ScreenDriver& driver_;
  Viewers viewers_;
  std::map<int, ScreenRequest> requests_;  // by socket
};

// While it lives, standard input goes to the driver. Its end, or the timeout, detaches the client.
class ClientInput {
 public:
  ClientInput(int driver, Duration timeout);
  ClientInput(const ClientInput&) = delete;
  ClientInput& operator=(const ClientInput&) = delete;
  ~ClientInput();

  bool has_timed_out() const { return has_timed_out_; }

 private:
  void pass_on(Duration timeout);

  int driver_;
  Wakeup stop_;
  std::atomic<bool> has_timed_out_ = false;
  std::jthread thread_;
};

}  // namespace provost
