// One side of a connection, as bytes in the clear. Nothing here blocks unless it takes a Leash.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "execution/gateway/leash.h"

namespace provost {

// The peer reset the connection, or broke its protocol.
class WireBroken : public Error {
 public:
  using Error::Error;
};

class Wire {
 public:
  virtual ~Wire() = default;

  // Nothing if there are no bytes yet, and 0 at the end.
  std::optional<std::size_t> receive(std::span<char> buffer);
  // They are received again, before any others.
  void put_back(std::string_view bytes) { put_back_.insert(0, bytes); }
  std::string take_put_back() { return std::exchange(put_back_, {}); }

  // Returns how many bytes it took. With none, it only sends what it still holds.
  virtual std::size_t send(std::string_view bytes) = 0;
  virtual bool has_unsent() const { return false; }
  // Tells the peer that no more will come. Repeat it until has_unsent() is false.
  virtual void end_sending() = 0;
  virtual int descriptor() const = 0;

  // Both throw WireBroken if `until` comes first.
  void send_all(std::string_view bytes, Leash& leash, Instant until);
  std::size_t await_bytes(std::span<char> buffer, Leash& leash, Instant until);

 private:
  virtual std::optional<std::size_t> receive_new(std::span<char> buffer) = 0;

  std::string put_back_;
};

struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

// Dropping it resets the connection, unless close_in_order() came first. A peer then never takes
// a stream that was cut short for a whole one.
class SocketWire final : public Wire {
 public:
  // With a leash, it is the wire to the server, and what crosses it is metered.
  explicit SocketWire(Descriptor socket, Leash* leash = nullptr);
  SocketWire(const SocketWire&) = delete;
  SocketWire& operator=(const SocketWire&) = delete;
  ~SocketWire() override;

  std::size_t send(std::string_view bytes) override;
  void end_sending() override;
  int descriptor() const override { return socket_.get(); }

  // As receive() and send(), but to and from a pipe, with no copy.
  std::optional<std::size_t> receive_into(int pipe, std::size_t most);
  std::size_t send_from(int pipe, std::size_t size);

  // There, splicing gives nothing though the socket is readable, and receive() goes on.
  bool is_at_urgent_mark() const;

  void close_in_order() { is_in_order_ = true; }
  const Traffic& traffic() const { return traffic_; }

 private:
  std::optional<std::size_t> receive_new(std::span<char> buffer) override;
  std::optional<std::size_t> take_in(std::size_t wanted,
                                     const std::function<ssize_t(std::size_t)>& move);
  std::optional<std::size_t> transfer(std::uint64_t& total, std::size_t wanted,
                                      const std::function<ssize_t(std::size_t)>& move);

  Descriptor socket_;
  Leash* leash_;
  Traffic traffic_;
  bool is_in_order_ = false;
};

}  // namespace provost
