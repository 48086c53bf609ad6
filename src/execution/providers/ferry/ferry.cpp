#include "execution/providers/ferry/ferry.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/unix_socket.h"
#include "contract/guest_protocol.h"

namespace provost {
namespace {

constexpr std::size_t ferry_block = 64 * kibibyte;
// Beyond this, the source of a backlog is not read.
constexpr std::size_t fullest_backlog = 512 * kibibyte;
constexpr std::size_t hopeless_backlog = 64 * mebibyte;
constexpr std::size_t longest_handover = kibibyte;

// Above the number of any lane.
constexpr std::uint64_t link_source = std::uint64_t{1} << 32;
constexpr std::uint64_t stream_source = link_source + 1;

bool must_wait() {
  return errno == EAGAIN || errno == EINTR;
}

std::uint32_t events_for(bool reads, bool writes) {
  return (reads ? EPOLLIN : 0U) | (writes ? EPOLLOUT : 0U);
}

void drop_sent(std::string& backlog, std::size_t count) {
  backlog.erase(0, count);
  if (backlog.empty() && backlog.capacity() > 2 * ferry_block) {
    backlog.shrink_to_fit();
  }
}

[[noreturn]] void refuse_frame(const std::string& what) {
  throw Error("the other end of the ferry " + what);
}

}  // namespace

Ferry::Ferry(End end, FerryLink link, Descriptor stream, std::string_view greeting)
    : end_(end),
      link_(std::move(link)),
      stream_(std::move(stream)),
      poller_(check_call(epoll_create1(EPOLL_CLOEXEC), "watch a ferry")),
      unwrapped_(greeting) {
  for (const Descriptor* descriptor : {&link_.input, &link_.output, &stream_}) {
    if (*descriptor) {
      set_nonblocking(descriptor->get());
    }
  }
  widen_socket(stream_.get());
  take(std::exchange(link_.received, {}));
  write_link();
  watch_all();
}

bool Ferry::turn() {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(poller_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    serve(event.data.u64, event.events);
  }
  write_stream();
  write_link();
  if (outbox_.size() > hopeless_backlog) {
    refuse_frame("has stopped reading");
  }
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    const auto entry = next++;
    if (Lane& lane = entry->second;
        lane.has_sent_all && lane.has_received_all && lane.backlog.empty()) {
      watch(lane.socket.get(), entry->first, lane.watched, {});
      lanes_.erase(entry);
    }
  }
  // A guest's last words are passed on. The daemon waits for nobody.
  const bool has_more_for_link = has_link_ && !outbox_.empty() && end_ == End::relay;
  if (has_stream_ ? !has_link_ && parcels_.empty() : !has_more_for_link) {
    return false;
  }
  watch_all();
  return true;
}

void Ferry::beat() {
  send(FerryFrame::beat);
  write_link();
  watch_all();
}

void Ferry::serve(std::uint64_t source, std::uint32_t events) {
  const bool is_readable = (events & ~std::uint32_t{EPOLLOUT}) != 0;
  if (source == link_source) {
    if (is_readable) {
      read_link();
    }
  } else if (source == stream_source) {
    if (is_readable) {
      read_stream();
    }
  } else if (const auto lane = lanes_.find(static_cast<std::uint32_t>(source));
             lane != lanes_.end()) {
    write_lane(lane->first, lane->second);
    if (is_readable) {
      read_lane(lane->first, lane->second, (events & (EPOLLHUP | EPOLLERR)) != 0);
    }
  }
}

void Ferry::read_link() {
  std::array<char, ferry_block> block;
  const ssize_t count = read(link_.input.get(), block.data(), block.size());
  if (count > 0) {
    last_heard_ = std::chrono::steady_clock::now();
    take({block.data(), static_cast<std::size_t>(count)});
  } else if (count == 0 || !must_wait()) {
    has_link_ = false;
  }
}

void Ferry::take(std::string_view wire) {
  std::string bytes;
  if (link_.wrapping) {
    link_.wrapping->unwrap(wire, bytes, outbox_);
  }
  decoder_.feed(link_.wrapping ? bytes : wire);
  while (const std::optional<Frame> frame = decoder_.next()) {
    handle(*frame);
  }
}

void Ferry::handle(const Frame& frame) {
  const auto type = frame.type_as<FerryFrame>();
  if (type == FerryFrame::stream) {
    if (parcels_.empty() || parcels_.back().socket) {
      parcels_.emplace_back();
    }
    parcels_.back().bytes += frame.payload;
    parcel_bytes_ += frame.payload.size();
  } else if (type == FerryFrame::beat) {
    if (end_ == End::daemon) {
      send(FerryFrame::beat);
    }
  } else if (type == FerryFrame::farewell) {
    has_link_ = false;
  } else if (type == FerryFrame::handover && end_ == End::daemon) {
    open_lane(frame);
  } else if (type < FerryFrame::data || type > FerryFrame::reset) {
    refuse_frame("sent something that is no frame");
  } else if (const auto lane = lanes_.find(frame.channel); lane != lanes_.end()) {
    handle_in_lane(frame, lane->second);
  }
}

void Ferry::handle_in_lane(const Frame& frame, Lane& lane) {
  const auto type = frame.type_as<FerryFrame>();
  if (type == FerryFrame::credit) {
    const std::size_t more = parse_number<std::uint32_t>(frame.payload).value_or(0);
    lane.credit = std::min(lane.credit + more, ferry_window);
    return;
  }
  if (type == FerryFrame::data) {
    if (lane.backlog.size() + frame.payload.size() > ferry_window) {
      refuse_frame("sent more than it was given room for");
    }
    lane.backlog += frame.payload;
  } else {
    lane.has_received_all = true;
    lane.has_sent_all |= type == FerryFrame::reset;
  }
  write_lane(frame.channel, lane);
}

void Ferry::send(FerryFrame type, std::uint32_t lane, std::string_view payload) {
  append_frame(unwrapped_, {static_cast<std::uint8_t>(type), lane, payload});
}

void Ferry::write_link() {
  if (link_.wrapping && !unwrapped_.empty()) {
    link_.wrapping->wrap(unwrapped_, outbox_);
  } else {
    outbox_ += unwrapped_;
  }
  drop_sent(unwrapped_, unwrapped_.size());
  if (outbox_.empty() || !has_link_) {
    return;
  }
  const int output = link_.output ? link_.output.get() : link_.input.get();
  const ssize_t count = write(output, outbox_.data(), outbox_.size());
  if (count >= 0) {
    drop_sent(outbox_, count);
  } else if (!must_wait()) {
    has_link_ = false;
  }
}

void Ferry::read_stream() {
  if (end_ == End::relay) {
    has_stream_ = guest_frames_.feed_from(stream_.get(), guest_sockets_);
    while (const std::optional<Frame> frame = guest_frames_.next()) {
      pass_guest_frame(*frame);
    }
    if (!has_stream_) {
      send(FerryFrame::farewell);
    }
    return;
  }
  std::array<char, ferry_block> block;
  const ssize_t count = read(stream_.get(), block.data(), block.size());
  if (count > 0) {
    send(FerryFrame::stream, 0, {block.data(), static_cast<std::size_t>(count)});
  } else if (count == 0 || !must_wait()) {
    has_stream_ = false;
  }
}

void Ferry::pass_guest_frame(const Frame& frame) {
  std::string bytes;
  append_frame(bytes, frame);
  const auto type = frame.type_as<GuestFrame>();
  if (type != GuestFrame::connection && type != GuestFrame::ssh_agent && type != GuestFrame::port) {
    for (std::size_t at = 0; at < bytes.size(); at += mebibyte) {
      send(FerryFrame::stream, 0, std::string_view(bytes).substr(at, mebibyte));
    }
    return;
  }
  Descriptor socket = std::move(guest_sockets_.at(0));
  guest_sockets_.erase(guest_sockets_.begin());
  if (lanes_.size() < most_ferry_lanes) {
    set_nonblocking(socket.get());
    lanes_[++last_lane_].socket = std::move(socket);
    send(FerryFrame::handover, last_lane_, bytes);
  } else if (type == GuestFrame::port) {
    send(FerryFrame::stream, 0,
         encode_frame(GuestFrame::done, "too many connections are open", frame.channel));
  }
}

void Ferry::open_lane(const Frame& handover) {
  if (handover.payload.empty() || handover.payload.size() > longest_handover ||
      lanes_.contains(handover.channel)) {
    refuse_frame("handed over something that is no connection");
  }
  // The relay keeps to the limit, but lanes that it has done with may still be draining here.
  if (lanes_.size() >= 2 * most_ferry_lanes) {
    send(FerryFrame::reset, handover.channel);
    return;
  }
  auto [own, handed] = make_socket_pair(SOCK_STREAM);
  set_nonblocking(own.get());
  lanes_[handover.channel].socket = std::move(own);
  parcel_bytes_ += handover.payload.size();
  parcels_.push_back({std::string(handover.payload), std::move(handed)});
  if (parcels_.size() > 4 * most_ferry_lanes) {
    refuse_frame("handed over more connections than were taken");
  }
}

void Ferry::write_stream() {
  while (has_stream_ && !parcels_.empty()) {
    Parcel& next = parcels_.front();
    std::size_t sent = next.bytes.size();
    try {
      if (next.socket) {
        // The kernel takes so few bytes whole or not at all.
        send_with_descriptors(stream_.get(), next.bytes, std::array{next.socket.get()});
      } else {
        sent = check_call(::send(stream_.get(), next.bytes.data(), sent, MSG_NOSIGNAL), "send");
      }
    } catch (const SystemError& error) {
      has_stream_ = error.code() == EAGAIN || error.code() == EINTR;
      return;
    }
    parcel_bytes_ -= sent;
    if (!next.bytes.erase(0, sent).empty()) {
      return;
    }
    parcels_.pop_front();
  }
}

void Ferry::read_lane(std::uint32_t number, Lane& lane, bool has_hung_up) {
  if (!lane.has_sent_all) {
    std::array<char, ferry_block> block;
    const std::size_t most = std::min(block.size(), lane.credit);
    const ssize_t count = most == 0 ? -1 : read(lane.socket.get(), block.data(), most);
    if (count > 0) {
      lane.credit -= count;
      send(FerryFrame::data, number, {block.data(), static_cast<std::size_t>(count)});
    }
    if (count > 0 || most == 0 || (count < 0 && must_wait())) {
      return;
    }
    lane.has_sent_all = true;
    if (count == 0 && !has_hung_up) {
      send(FerryFrame::end, number);
      return;
    }
  } else if (!has_hung_up) {
    return;
  }
  send(FerryFrame::reset, number);
  lane.has_received_all = true;
  lane.backlog.clear();
}

void Ferry::write_lane(std::uint32_t number, Lane& lane) {
  std::size_t count = lane.backlog.size();
  if (count > 0 && !lane.is_deaf) {
    const ssize_t sent = ::send(lane.socket.get(), lane.backlog.data(), count, MSG_NOSIGNAL);
    if (sent < 0 && must_wait()) {
      return;
    }
    lane.is_deaf = sent < 0;
    count = sent < 0 ? count : sent;
  }
  drop_sent(lane.backlog, count);
  lane.uncredited += count;
  if (lane.uncredited >= ferry_window / 4) {
    send(FerryFrame::credit, number, std::to_string(std::exchange(lane.uncredited, 0)));
  }
  if (lane.has_received_all && lane.backlog.empty() && !std::exchange(lane.is_deaf, true)) {
    shutdown(lane.socket.get(), SHUT_WR);
  }
}

void Ferry::watch(int descriptor, std::uint64_t source, Watched& state, Watched wanted) const {
  if (state.is_on == wanted.is_on && (!wanted.is_on || state.events == wanted.events)) {
    return;
  }
  epoll_event event{.events = wanted.events, .data = {.u64 = source}};
  const int change = state.is_on ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  check_call(epoll_ctl(poller_.get(), wanted.is_on ? change : EPOLL_CTL_DEL, descriptor, &event),
             "watch a ferry");
  state = wanted;
}

// A hang-up is reported whatever is asked for, so what must not be read now is not watched at all.
void Ferry::watch_all() {
  const auto wanting = [](bool reads, bool writes) {
    return Watched{reads || writes, events_for(reads, writes)};
  };
  const bool has_room = has_link_ && outbox_.size() < fullest_backlog;
  const bool reads_link = has_link_ && parcel_bytes_ < fullest_backlog;
  const bool writes_link = has_link_ && !outbox_.empty();
  watch(link_.input.get(), link_source, input_watched_,
        wanting(reads_link, writes_link && !link_.output));
  watch(link_.output.get(), link_source, output_watched_,
        wanting(false, writes_link && link_.output));
  watch(stream_.get(), stream_source, stream_watched_,
        wanting(has_stream_ && has_room, has_stream_ && !parcels_.empty()));
  for (auto& [number, lane] : lanes_) {
    Watched wanted =
        wanting(has_room && lane.credit > 0 && !lane.has_sent_all, !lane.backlog.empty());
    wanted.is_on |= lane.has_sent_all;
    watch(lane.socket.get(), number, lane.watched, wanted);
  }
}

}  // namespace provost
