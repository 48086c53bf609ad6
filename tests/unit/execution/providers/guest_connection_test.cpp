#include "execution/providers/guest_connection.h"

#include <array>

#include <gmock/gmock.h>

#include "base/codec.h"
#include "base/files.h"
#include "support/scratch_folder.h"
#include "support/scripted_guest.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string ended = encode_frame(GuestFrame::ended, R"({"exit_code":0})");

std::string frame_about(GuestFrame type, const std::string& host, std::uint16_t port = 443) {
  return encode_frame(type, to_json_text(Destination{host, port}));
}

// The receiver can read `content` from it, and then its end.
Descriptor connection_holding(std::string_view content = "") {
  auto [near, far] = make_socket_pair(SOCK_STREAM);
  write_all(far.get(), content);
  return std::move(near);
}

std::string why_lost(ScriptedGuest& guest) {
  guest.say(ended);
  try {
    guest.run();
  } catch (const GuestLost& lost) {
    return lost.what();
  }
  return "(not lost)";
}

std::size_t count_open_descriptors() {
  return list_folder(open_folder("/proc/self/fd").get()).size();
}

TEST(GuestConnection, GivesEachSocketToItsOwnFrameHoweverTheStreamIsCut) {
  expect_for_seeded_cases([] {
    ScriptedGuest guest;
    std::vector<std::string> calls;
    std::vector<std::string> contents;
    std::string output;
    const auto say_in_parts = [&](std::string_view frame, const std::vector<int>& descriptors) {
      const auto cut = *rc::gen::inRange<std::size_t>(1, frame.size());
      guest.say(frame.substr(0, cut), descriptors);
      guest.say(frame.substr(cut));
    };
    for (int count = *rc::gen::inRange(0, 16); count > 0; --count) {
      const std::string host = "host-" + std::to_string(count);
      const auto port = *rc::gen::arbitrary<std::uint16_t>();
      const std::string destination = host + ":" + std::to_string(port);
      const auto type = *rc::gen::element(GuestFrame::connection, GuestFrame::ssh_agent,
                                          GuestFrame::refused, GuestFrame::standard_output);
      if (type == GuestFrame::standard_output) {
        const std::string bytes(*rc::gen::resize(100, rc::gen::inRange(0, 5000)), 'x');
        say_in_parts(encode_frame(type, bytes), {});
        output += bytes;
      } else if (type == GuestFrame::refused) {
        say_in_parts(frame_about(type, host, port), {});
        calls.push_back("refused " + destination);
      } else {
        say_in_parts(frame_about(type, host, port), {connection_holding(host).get()});
        calls.push_back(type == GuestFrame::connection ? "carry " + destination : "agent");
        contents.push_back(host);
      }
    }
    guest.say(ended);
    RC_ASSERT(guest.run().ending.succeeded());
    RC_ASSERT(guest.output == output);
    RC_ASSERT(guest.egress.calls == calls);
    for (std::size_t index = 0; index < contents.size(); ++index) {
      RC_ASSERT(read_to_end(guest.egress.sockets[index].get(), 100, "it") == contents[index]);
    }
  });
}

TEST(GuestConnection, AnyFramesEndInAResultOrALossAndLeakNoDescriptor) {
  const std::size_t open_before = count_open_descriptors();
  expect_for_seeded_cases([] {
    ScriptedGuest guest;
    const auto payload = rc::gen::oneOf(
        rc::gen::arbitrary<std::string>(),
        rc::gen::element<std::string>(R"({"host":"a.test","port":1})", R"({"port":65536})", "{}"));
    for (int count = *rc::gen::inRange(1, 8); count > 0; --count) {
      const Descriptor socket = connection_holding();
      guest.say(encode_frame(*rc::gen::resize(100, rc::gen::inRange(64, 74)), *payload),
                std::vector(*rc::gen::resize(100, rc::gen::inRange(0U, 3U)), socket.get()));
    }
    why_lost(guest);
    for (const std::string& call : guest.egress.calls) {
      RC_ASSERT(call == "agent" || call.ends_with(" a.test:1"));
    }
  });
  EXPECT_EQ(count_open_descriptors(), open_before);
}

TEST(GuestConnection, TakesOnlyAStreamSocketThatDoesNotListen) {
  const ScratchFolder folder;
  const auto outcome = [](const Descriptor& descriptor) {
    ScriptedGuest guest;
    guest.say(frame_about(GuestFrame::connection, "api.test"), {descriptor.get()});
    return why_lost(guest);
  };
  EXPECT_EQ(outcome(connection_holding()), "(not lost)");
  EXPECT_THAT(outcome(make_pipe().read_end), HasSubstr("no connection"));
  EXPECT_THAT(outcome(make_socket_pair(SOCK_SEQPACKET).first), HasSubstr("no connection"));
  EXPECT_THAT(outcome(listen_on_path(folder / "listener")), HasSubstr("no connection"));
}

TEST(GuestConnection, LosesAGuestWhoseDescriptorsAndFramesDoNotMatch) {
  ScriptedGuest without;
  without.say(frame_about(GuestFrame::connection, "api.test"));
  EXPECT_THAT(why_lost(without), HasSubstr("sent none"));

  ScriptedGuest hoarding;
  hoarding.say(encode_frame(GuestFrame::standard_output, "x"), {connection_holding().get()});
  EXPECT_THAT(why_lost(hoarding), HasSubstr("belongs to no frame"));
}

TEST(GuestConnection, CarriesNothingForACommandWithoutANetwork) {
  for (const bool has_egress : {true, false}) {
    ScriptedGuest guest;
    guest.egress.on = false;
    guest.links.egress = has_egress ? &guest.egress : nullptr;
    guest.say(frame_about(GuestFrame::refused, "api.test"));
    guest.say(frame_about(GuestFrame::connection, "api.test"), {connection_holding().get()});
    EXPECT_THAT(why_lost(guest), HasSubstr("has no network"));
    EXPECT_EQ(guest.egress.calls.size(), has_egress ? 1 : 0);
    EXPECT_THAT(guest.egress.sockets, IsEmpty());
  }
}

TEST(GuestConnection, PassesOnOnlyWhatCouldBeAHost) {
  const auto outcome = [](const std::string& host) {
    ScriptedGuest guest;
    guest.say(frame_about(GuestFrame::refused, host));
    return why_lost(guest);
  };
  EXPECT_EQ(outcome("_srv.a-1.test"), "(not lost)");
  EXPECT_EQ(outcome(std::string(253, 'a')), "(not lost)");
  for (const std::string& host : {std::string(254, 'a'), {}, {"a.test\r\nb"}, {"a.test/b"}}) {
    EXPECT_THAT(outcome(host), HasSubstr("as a host"));
  }
}

TEST(GuestConnection, TakesABoundedNumberOfRefusals) {
  const auto outcome = [](std::size_t count) {
    const std::string frame = frame_about(GuestFrame::refused, "a.test");
    std::string frames;
    for (; count > 0; --count) {
      frames += frame;
    }
    ScriptedGuest guest;
    guest.say(frames);
    return why_lost(guest);
  };
  EXPECT_EQ(outcome(most_refusals_reported), "(not lost)");
  EXPECT_THAT(outcome(most_refusals_reported + 1), HasSubstr("more refusals"));
}

TEST(GuestConnection, RevokesTheNetworkBeforeTheGuestHearsOfACancel) {
  ScriptedGuest guest;
  FrameDecoder heard;
  std::vector<std::string> order;
  const auto listen = [&] {
    while (wait_readable(guest.stream(), Duration::zero()) && heard.feed_from(guest.stream())) {
    }
    while (const std::optional<Frame> frame = heard.next()) {
      order.emplace_back(frame->type_as<GuestFrame>() == GuestFrame::cancel ? "cancel" : "start");
    }
  };
  guest.egress.when_revoked = [&] {
    listen();
    order.emplace_back("revoke");
  };
  Interrupts interrupts;
  interrupts.cancel();
  guest.links.interrupts = &interrupts;
  guest.say(ended);
  guest.run();
  listen();
  EXPECT_THAT(order, ElementsAre("start", "revoke", "cancel"));
}

}  // namespace
}  // namespace provost
