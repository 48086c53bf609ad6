// Carries the stream of a remote guest, and the sockets that the guest hands over on it, through
// one plain byte stream. Each end looks like a local one: the guest and the daemon pass
// descriptors.
//
// Each socket has a lane with a window of its own, so a slow connection holds up no other.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/frame.h"

namespace provost {

inline constexpr std::size_t most_ferry_lanes = 512;
inline constexpr std::size_t ferry_window = 512 * kibibyte;

enum class FerryFrame : std::uint8_t {
  stream = 1,  // bytes of the guest's stream
  beat,        // from the relay; the daemon answers it
  farewell,    // from the relay: the guest has closed its stream. Not every link shows its own end
  // The channel is a lane.
  handover,  // opens it; the guest's frame that hands its socket over
  data,
  credit,  // a count of bytes that have been passed on, in decimal
  end,     // no more data comes
  reset,   // nor is any more taken
};

// What an engine puts around the bytes. Both methods append, and throw once the engine has ended.
class Wrapping {
 public:
  virtual ~Wrapping() = default;

  virtual void wrap(std::string_view bytes, std::string& wire) = 0;
  virtual void unwrap(std::string_view wire, std::string& bytes, std::string& reply) = 0;
};

struct FerryLink {
  Descriptor input;
  Descriptor output;                   // empty: the same
  std::unique_ptr<Wrapping> wrapping;  // null: none
  std::string received;                // from `input`, already
};

// Never blocks. One thread uses it at a time. The daemon's end believes nothing of the other.
class Ferry {
 public:
  enum class End : std::uint8_t { daemon, relay };

  // `greeting` is sent before any frame.
  Ferry(End end, FerryLink link, Descriptor stream, std::string_view greeting = {});

  // Readable when a turn is due.
  int descriptor() const { return poller_.get(); }
  // False once either stream has ended. Throws if the other end breaks the protocol.
  bool turn();

  // So that nothing on the way takes the link for idle, and a silent loss shows.
  void beat();
  std::chrono::steady_clock::time_point last_heard() const { return last_heard_; }

 private:
  struct Watched {
    bool is_on = false;
    std::uint32_t events = 0;
  };
  struct Lane {
    Descriptor socket;
    Watched watched;
    std::string backlog;  // for the socket
    std::size_t credit = ferry_window;
    std::size_t uncredited = 0;
    bool has_sent_all = false;
    bool has_received_all = false;
    bool is_deaf = false;  // the socket takes no more
  };
  struct Parcel {
    std::string bytes;
    Descriptor socket;
  };

  void serve(std::uint64_t source, std::uint32_t events);
  void read_link();
  void take(std::string_view wire);
  void handle(const Frame& frame);
  void handle_in_lane(const Frame& frame, Lane& lane);
  void write_link();
  void send(FerryFrame type, std::uint32_t lane = 0, std::string_view payload = {});

  void read_stream();
  void pass_guest_frame(const Frame& frame);
  void write_stream();
  void open_lane(const Frame& handover);

  void read_lane(std::uint32_t number, Lane& lane, bool has_hung_up);
  void write_lane(std::uint32_t number, Lane& lane);

  void watch(int descriptor, std::uint64_t source, Watched& state, Watched wanted) const;
  void watch_all();

  End end_;
  FerryLink link_;
  Descriptor stream_;
  Descriptor poller_;
  Watched input_watched_;
  Watched output_watched_;
  Watched stream_watched_;
  bool has_link_ = true;
  bool has_stream_ = true;
  std::chrono::steady_clock::time_point last_heard_ = std::chrono::steady_clock::now();

  FrameDecoder decoder_;
  std::string unwrapped_;  // frames for the link
  std::string outbox_;     // the same, as they go on the wire

  std::deque<Parcel> parcels_;  // for the stream
  std::size_t parcel_bytes_ = 0;
  FrameDecoder guest_frames_;
  std::vector<Descriptor> guest_sockets_;

  std::map<std::uint32_t, Lane> lanes_;
  std::uint32_t last_lane_ = 0;
};

}  // namespace provost
