// A real living environment across daemons, and the ways into and out of it.

#include <fcntl.h>
#include <unistd.h>

#include "execution/providers/guest_stream.h"
#include "support/error_from.h"
#include "support/living_fixture.h"
#include "support/scripted_guest.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Answers each connection after an empty line.
Command server(const std::string& address, const std::string& reply) {
  const std::string script =
      "$| = 1; $SIG{PIPE} = 'IGNORE'; $server = IO::Socket::IP->new(LocalHost => "
      "$ARGV[0], GetAddrInfoFlags => 0, Listen => 9, ReuseAddr => 1) or die; print 'up'; while "
      "($client = "
      "$server->accept) { while (<$client>) { last if /^\\s*$/ } print $client "
      "$ARGV[1]; close $client }";
  return {.argv = {"perl", "-MIO::Socket::IP", "-e", script, address, reply}};
}

std::optional<Process> guest_in(const std::string& folder) {
  const std::string note = read_file(folder + "/environments/env/note");
  const std::size_t start = note.rfind("guest ") + 6;
  return Process::find(note.substr(start, note.find('\n', start) - start));
}

// A zombie has no command line.
bool is_running(pid_t pid) {
  const Descriptor file(open(("/proc/" + std::to_string(pid) + "/cmdline").c_str(), O_RDONLY));
  char first = 0;
  return read(file.get(), &first, 1) == 1;
}

pid_t pid_of_guest_in(const std::string& folder) {
  std::optional<Process> guest = guest_in(folder);
  guest.value().release();
  return guest->pid();
}

TEST_F(Living, AChattyCommandFinishesWithoutADaemonAndEveryByteComesOnce) {
  create();
  const Command command = shell(
      "seq 300000; until [ -e go ]; do sleep .01; done; seq 300001 2000000; touch done; exit 5",
      "op");
  std::string kept;
  {
    Job first(*environment, command, {.kept_output = [](Stream) { return 1000; }});
    ASSERT_TRUE(first.prints("\n300000\n"));
    environment->detach();
    EXPECT_THROW(first.end(), Detached);
    EXPECT_THROW(run(shell("true")), Detached);
    kept = first.output().substr(0, 5000);
  }
  write_file(on_host("go"), "");
  ASSERT_TRUE(eventually([&] { return status_of(on_host("done")).has_value(); }));
  restart();
  ASSERT_TRUE(environment);
  EXPECT_THAT(error_from([&] { Job(*environment, command, {.resume_at = {{999, 0}}}).end(); },
                         ErrorKind::conflict),
              HasSubstr("no longer holds"));
  Job second(*environment, command, {.resume_at = {{kept.size(), 0}}});
  EXPECT_EQ(second.end().exit_code, 5);
  EXPECT_TRUE(kept + second.output() == output_of("seq 2000000"));

  environment->forget("op");
  EXPECT_THROW(Job(*environment, command, {.resume_at = {{0, 0}}}).end(), NotStarted);
}

TEST_F(Living, ACommandWithAKnownIdIsNotStartedAgain) {
  create();
  const Command command = shell("echo once >>log; cat log", "op");
  EXPECT_EQ(run(command).output, "once\n");
  EXPECT_EQ(run(command).output, "once\n");
  environment->forget("op");
  EXPECT_EQ(run(command).output, "once\nonce\n");
}

TEST_F(Living, WithoutADaemonTimeoutsHoldAndCommandsWithoutAnIdEnd) {
  create();
  Command timed = shell("trap 'touch timed-out; exit' TERM; echo up; sleep 1001 & wait", "op");
  timed.timeout = std::chrono::seconds(2);
  {
    Job first(*environment, timed);
    Job nameless(*environment, shell("trap 'touch ended; exit' TERM; echo up; sleep 1001 & wait"));
    ASSERT_TRUE(first.prints("up") && nameless.prints("up"));
    environment->detach();
  }
  EXPECT_TRUE(
      eventually([&] { return status_of(on_host("timed-out")) && status_of(on_host("ended")); }));
  restart();
  EXPECT_EQ(Job(*environment, timed, {.resume_at = {{3, 0}}}).end().reason, EndReason::timeout);
  EXPECT_EQ(count("sleep 1001"), 0);
}

TEST_F(Living, InputStaysOpenForALaterDaemonAndEndsWithARemarkIfThatHasNone) {
  create();
  const Command command = shell("cat", "op");
  for (const std::uint64_t offset : {0, 4}) {
    {
      Job job(*environment, command,
              {.resume_at = offset == 0 ? std::nullopt : std::optional(std::array{offset, 0UL})});
      job.type("one\n");
      EXPECT_TRUE(job.prints("one\n"));
      environment->detach();
    }
    restart();
  }
  std::string said;
  environment->run(command, {.output = [&](Stream, std::string_view bytes) { said += bytes; },
                             .resume_at = {{8, 0}}});
  EXPECT_THAT(said, HasSubstr("the daemon stopped while the command's input was open"));
}

TEST_F(Living, AFreezeOutlastsTheDaemon) {
  create();
  run(shell("sleep 1001 >/dev/null 2>&1 & echo $! >pid"));
  environment->freeze();
  restart();
  EXPECT_TRUE(environment->is_busy());
  const Command stopped{.program = Program::probe,
                        .argv = {"command:grep -q stopped /proc/$(cat pid)/status"}};
  EXPECT_TRUE(run(stopped).ending.succeeded());
  environment->thaw();
  EXPECT_FALSE(run(stopped).ending.succeeded());
}

TEST_F(Living, AtTheExpiryItsProcessesEnd) {
  create(now() + std::chrono::hours(1));
  run(shell("setsid sleep 1001 >/dev/null 2>&1 &"));
  Job job(*environment, shell("echo up; sleep 1001"));
  ASSERT_TRUE(job.prints("up"));
  environment->set_expiry(now() + Duration(50));
  EXPECT_EQ(job.end().reason, EndReason::timeout);
  EXPECT_TRUE(eventually([&] { return !environment->is_busy(); }));
  EXPECT_THAT(error_from([&] { run(shell("true")); }), HasSubstr("has expired"));
}

TEST_F(Living, WithoutADaemonTheGuestEndsAtTheExpiry) {
  create().set_expiry(now() + Duration(500));
  const pid_t guest = pid_of_guest_in(folder);
  environment.reset();
  EXPECT_TRUE(eventually([&] { return !is_running(guest); }));
  restart();
  EXPECT_FALSE(environment);
}

TEST_F(Living, AGuestWhoseFolderIsDeletedEnds) {
  create();
  const pid_t guest = pid_of_guest_in(folder);
  environment.reset();
  EXPECT_TRUE(is_running(guest));
  remove_tree(folder + "/environments/env/files");
  EXPECT_TRUE(eventually([&] { return !is_running(guest); }));
}

TEST_F(Living, ItStartsAgainOnItsFilesAfterAStopOrTheLossOfItsGuest) {
  spec.workspace = parent_of(scratch.write("project/log", "base\n"));
  spec.budget.disk_mb = 16;
  create();
  Job job(*environment, shell("echo one >>log; echo tmp >/tmp/kept; echo up; sleep 1001"));
  ASSERT_TRUE(job.prints("up"));
  provider->stop("env");
  EXPECT_THROW(job.end(), GuestLost);
  EXPECT_FALSE(environment->is_alive());
  EXPECT_FALSE(provider->attach("env", spec));

  create();
  run(shell("echo two >>log"));
  guest_in(folder).value().kill_and_wait();
  restart();
  EXPECT_FALSE(environment);
  create();
  EXPECT_EQ(output_of("cat log /tmp/kept"), "base\none\ntwo\ntmp\n");
}

TEST_F(Living, AServerInsideIsReachedOnAnyLoopbackAddress) {
  create();
  std::vector<std::string> addresses{"127.0.0.1:8080", "0.0.0.0:8080"};
  if (!output_of("cat /proc/net/if_inet6 2>/dev/null").empty()) {
    addresses.emplace_back("[::1]:8080");
  }
  for (const std::string& address : addresses) {
    EXPECT_THAT(error_from([&] { environment->connect(8080); }, ErrorKind::unavailable),
                HasSubstr("port 8080"));
    Job job(*environment, server(address, "hello"));
    ASSERT_TRUE(job.prints("up"));
    const Descriptor socket = environment->connect(8080);
    write_all(socket.get(), "\n");
    EXPECT_EQ(read_to_end(socket.get(), 100, "the reply"), "hello");
  }
}

TEST_F(Living, ConnectionsGoToTheEgressOnlyWhileThereIsOne) {
  network.emplace();
  create();
  // The name and the address exist only inside.
  const Command client{.argv = {"bash", "-c", "echo hello >/dev/tcp/api.test/443"}};
  EXPECT_EQ(run(client).ending.network_attempts, 1);
  const auto egress = std::make_shared<RecordingEgress>();
  egress->on = false;
  environment->set_egress(egress);
  EXPECT_FALSE(run(client).ending.succeeded());
  egress->on = true;
  environment->set_egress(egress);
  EXPECT_TRUE(run(client).ending.succeeded());
  run(shell("true"));
  ASSERT_THAT(egress->calls, ElementsAre("refused api.test:443", "carry api.test:443"));
  EXPECT_EQ(read_to_end(egress->sockets.at(0).get(), 100, "it"), "hello\n");
  restart();
  EXPECT_FALSE(run(client).ending.succeeded());
}

TEST_F(Living, EachProbeFailsWithAReasonAndThenPasses) {
  create();
  const auto probe = [&](const std::string& text) {
    const Outcome outcome = run({.program = Program::probe, .argv = {text}});
    return outcome.ending.succeeded() ? "passes" : outcome.output;
  };
  for (const char* text : {"tcp:80", "http:80/health", "cdp:80"}) {
    EXPECT_EQ(probe(text), "nothing listens on port 80\n");
  }
  EXPECT_EQ(probe("process:perl"), "no process is named `perl`\n");
  EXPECT_THAT(probe("file:made"), HasSubstr("cannot find made"));
  EXPECT_THAT(probe("command:cat made"), HasSubstr("No such file"));

  run(shell("touch made"));
  Job good(*environment, server("127.0.0.1:80",
                                "HTTP/1.0 200 OK\r\n\r\n"
                                R"({"webSocketDebuggerUrl": "ws://localhost"})"));
  Job sick(*environment, server("127.0.0.1:81", "HTTP/1.0 503 Later\r\n\r\n"));
  Job other(*environment, server("127.0.0.1:82", "HTTP/1.0 200 OK\r\n\r\n{}"));
  ASSERT_TRUE(good.prints("up") && sick.prints("up") && other.prints("up"));
  for (const char* text : {"tcp:81", "http:80/health", "cdp:80", "process:perl", "file:made",
                           "file:/workspace/made", "command:cat made"}) {
    EXPECT_EQ(probe(text), "passes") << text;
  }
  EXPECT_EQ(probe("http:81"), "GET http://localhost:81/ answered 503\n");
  EXPECT_THAT(probe("cdp:82"), HasSubstr("no webSocketDebuggerUrl"));
}

TEST_F(Living, TheBoundaryCheckPassesUnlessProvostsFolderIsInReach) {
  create().check_boundary();
  // Stands in for a folder of Provost's: the host's own, under its own path.
  const auto status = status_of("/usr/bin");
  const std::string decoy =
      std::to_string(status->st_dev) + ":" + std::to_string(status->st_ino) + ":/usr/bin";
  const Outcome outcome =
      run({.program = Program::probe, .argv = {std::string(boundary_probe), "host", decoy}});
  EXPECT_THAT(outcome.output, HasSubstr("Provost's own /usr/bin is out of reach"));
  EXPECT_FALSE(outcome.ending.succeeded());
}

TEST_F(Living, AnIdleOneHoldsOneDescriptorAndAnEndedOneNone) {
  const auto count_descriptors = [] {
    return list_folder(open_folder("/proc/self/fd").get()).size();
  };
  create();
  run(shell("true"));
  const std::size_t with_one = count_descriptors();
  environment.reset();
  EXPECT_TRUE(eventually([&] { return count_descriptors() == with_one - 1; }));
}

}  // namespace
}  // namespace provost
