// Commands side by side in a real living environment.

#include <list>

#include "contract/guest_protocol.h"
#include "support/error_from.h"
#include "support/living_fixture.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(Living, ACancelEndsTheWholeTreeAndNoOther) {
  create();
  Job neighbour(*environment, shell("(setsid sleep 2002 &); echo up; read line; echo $line"));
  Job victim(*environment, shell("(setsid sleep 1001 &); (trap '' TERM; setsid sleep 1001 &); "
                                 "bash -c 'ulimit -x 7; (env -i setsid sleep 1001 &)'; "
                                 "echo partial; sleep 1001"));
  ASSERT_TRUE(neighbour.prints("up"));
  ASSERT_TRUE(eventually([&] { return count("sleep 1001") == 4; }));
  victim.interrupts.cancel();
  EXPECT_EQ(victim.end().reason, EndReason::cancelled);
  EXPECT_EQ(count("sleep 1001"), 0);
  EXPECT_EQ(victim.output(), "partial\n");
  EXPECT_EQ(count("sleep 2002"), 1);
  neighbour.type("spared\n");
  EXPECT_TRUE(neighbour.end().succeeded());
  EXPECT_EQ(neighbour.output(), "up\nspared\n");
}

TEST_F(Living, ACancelCatchesAProcessThatKeepsForkingAndExiting) {
  create();
  Job hopper(*environment, {.argv = {"perl", "-e",
                                     "$SIG{TERM} = 'IGNORE'; $| = 1; if (fork) { print 'up'; sleep "
                                     "100; exit } for (1 .. 500000) { exit if fork; setpgrp }"}});
  ASSERT_TRUE(hopper.prints("up"));
  hopper.interrupts.cancel();
  EXPECT_EQ(hopper.end().reason, EndReason::cancelled);
  EXPECT_FALSE(environment->is_busy());
}

TEST_F(Living, WhatACommandLeavesLivesOnAndCanBeSignalledByAnother) {
  std::atomic<int> changes = 0;
  create().on_change([&] { ++changes; });
  EXPECT_FALSE(environment->is_busy());
  EXPECT_EQ(output_of("(until [ -e go ]; do sleep .01; done; seq 100000; touch done; "
                      "exec sleep 1001) & echo $! >pid; echo started"),
            "started\n");
  EXPECT_TRUE(environment->is_busy());
  EXPECT_EQ(output_of("touch go; until [ -e done ]; do sleep .01; done; kill $(cat pid)"), "");
  EXPECT_TRUE(eventually([&] { return !environment->is_busy() && changes == 2; }));
}

TEST_F(Living, ATimeoutEndsOnlyItsOwnTree) {
  create();
  run(shell("sleep 2002 >/dev/null 2>&1 &"));
  Command slow = shell("(setsid sleep 1001 &); sleep 1001");
  slow.timeout = Duration(300);
  EXPECT_EQ(run(slow).ending.reason, EndReason::timeout);
  EXPECT_EQ(count("sleep 1001"), 0);
  EXPECT_EQ(count("sleep 2002"), 1);
  EXPECT_TRUE(run({.argv = {"sleep", "0.1"}}).ending.succeeded());
}

TEST_F(Living, AConsumerThatBlocksHoldsUpOnlyItsOwnCommand) {
  create();
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<std::size_t> received = 0;
  Job stuck(*environment, shell("head -c 30000000 /dev/zero; touch done"),
            {.output = [&](Stream, std::string_view bytes) {
              received += bytes.size();
              released.wait();
            }});
  EXPECT_TRUE(eventually([&] { return received > 0; }));
  EXPECT_EQ(output_of("head -c 30000000 /dev/zero").size(), 30'000'000);
  EXPECT_EQ(output_of("ls"), "");
  release.set_value();
  EXPECT_TRUE(stuck.end().succeeded());
  EXPECT_EQ(received, 30'000'000);
}

TEST_F(Living, AConsumerThatThrowsCostsOnlyItsOwnCommand) {
  create();
  Job failing(*environment, shell("echo x; sleep 1001", "op"),
              {.output = [](Stream, std::string_view) { throw Error("disk full"); }});
  EXPECT_THROW(failing.end(), Error);
  Job again(*environment, shell("unused", "op"), {.resume_at = {{0, 0}}});
  EXPECT_EQ(again.end().reason, EndReason::cancelled);
  EXPECT_EQ(again.output(), "x\n");
  EXPECT_FALSE(environment->is_busy());
}

TEST_F(Living, LargeInputArrivesWhole) {
  create();
  std::string input;
  for (int line = 0; line < 500'000; ++line) {
    input += std::to_string(line) + "\n";
  }
  Job cat(*environment, shell("cat"), {.input = input_from_text(input)});
  EXPECT_TRUE(cat.end().succeeded());
  EXPECT_TRUE(cat.output() == input);
}

TEST_F(Living, OneCommandTooManyIsRefused) {
  create();
  std::list<Job> jobs;
  for (std::size_t number = 0; number < most_commands_at_once; ++number) {
    jobs.emplace_back(*environment, shell("echo up; read line"));
  }
  for (Job& job : jobs) {
    ASSERT_TRUE(job.prints("up"));
  }
  EXPECT_THAT(error_from([&] { run(shell("true")); }), HasSubstr("already runs 256 commands"));
  jobs.pop_back();
  EXPECT_TRUE(run(shell("true")).ending.succeeded());
}

TEST_F(Living, ATerminalHasItsSizeAndItsKeys) {
  create();
  Job job(*environment, {.argv = {"bash", "--norc"}, .terminal = TerminalSize{30, 100}});
  job.type("echo $(stty size) $TERM ${PAGER-none} >/dev/tty\n");
  EXPECT_TRUE(job.prints("30 100 xterm-256color none\r\n"));
  job.interrupts.resize({40, 120});
  job.type("stty size; sleep 1001\n");
  EXPECT_TRUE(job.prints("40 120"));
  ASSERT_TRUE(eventually([&] { return count("sleep 1001") == 1; }));
  job.type("\x03");
  ASSERT_TRUE(eventually([&] { return count("sleep 1001") == 0; }));
  job.type("exit 7\n");
  EXPECT_EQ(job.end().exit_code, 7);
}

TEST_F(Living, AResizeToTheSameSizeStillAsksForARedraw) {
  create();
  Command command = shell("trap 'echo redraw; exit' WINCH; echo up; while :; do sleep .01; done");
  command.terminal.emplace();
  Job job(*environment, command);
  ASSERT_TRUE(job.prints("up"));
  job.interrupts.resize({});
  EXPECT_TRUE(job.prints("redraw"));
}

TEST_F(Living, AOneShotEnvironmentHasTerminalsToo) {
  const std::unique_ptr<Environment> once = provider->create("env", spec, network);
  Command command = shell("test -t 0 && cat && seq 20000");
  command.terminal.emplace();
  Job job(*once, command, {.input = input_from_text("typed\n")});
  EXPECT_TRUE(job.end().succeeded());
  EXPECT_THAT(job.output(), testing::StartsWith("typed\r\ntyped\r\n1\r\n"));
  EXPECT_THAT(job.output(), testing::EndsWith("\r\n20000\r\n"));
}

TEST_F(Living, FrozenProcessesStandStillAndSoDoTheirTimeouts) {
  create();
  Command writer = shell("until [ -e stop ]; do echo line >>log; sleep .001; done");
  writer.timeout = std::chrono::seconds(3);
  Job job(*environment, writer);
  ASSERT_TRUE(eventually([&] { return status_of(on_host("log")).has_value(); }));
  environment->freeze();
  environment->freeze();
  const std::string log = read_file(on_host("log"));
  Job waiting(*environment, shell("touch stop"));
  EXPECT_TRUE(run({.program = Program::probe, .argv = {"command:sleep 3.1"}}).ending.succeeded());
  EXPECT_EQ(read_file(on_host("log")), log);
  EXPECT_FALSE(status_of(on_host("stop")));
  environment->thaw();
  EXPECT_TRUE(waiting.end().succeeded());
  EXPECT_TRUE(job.end().succeeded());
}

TEST_F(Living, ACancelReachesAFrozenCommandAndOneThatWaits) {
  create();
  Job frozen(*environment, shell("trap 'touch ran' TERM; echo up; sleep 1001 & wait"));
  ASSERT_TRUE(frozen.prints("up"));
  environment->freeze();
  Job waiting(*environment, shell("touch ran"));
  frozen.interrupts.cancel();
  waiting.interrupts.cancel();
  EXPECT_EQ(frozen.end().reason, EndReason::cancelled);
  EXPECT_EQ(waiting.end().reason, EndReason::cancelled);
  environment->thaw();
  EXPECT_EQ(output_of("ls"), "");
}

TEST_F(Living, AShellNoticesNoFreezeAndAStoppedJobStaysStopped) {
  create();
  Job job(*environment, {.argv = {"bash", "--norc"}, .terminal = TerminalSize()});
  job.type(
      "sh -c 'echo $$ >pid; kill -STOP $$; touch ran' & wait $!; echo ready$((1+1)); "
      "head -1 | rev\n");
  ASSERT_TRUE(job.prints("ready2"));
  ASSERT_TRUE(eventually([&] { return count("rev") == 1; }));
  for (int round = 0; round < 20; ++round) {
    environment->freeze();
    environment->thaw();
  }
  job.type("foreground\n");
  EXPECT_TRUE(job.prints("dnuorgerof"));
  const std::string output = job.output();
  EXPECT_THAT(output.substr(output.find("ready2")), Not(HasSubstr("[2]")));
  EXPECT_THAT(output_of("grep State /proc/$(cat pid)/status; ls"), HasSubstr("(stopped)\npid\n"));
  EXPECT_FALSE(status_of(on_host("ran")));
}

TEST_F(Living, ALimitEndsTheCommandThatHasItAndNoOther) {
  create();
  Job neighbour(*environment, shell("echo up; read line; exit 3"));
  ASSERT_TRUE(neighbour.prints("up"));
  Command hungry{.argv = {"perl", "-e", "$text = 'x'; $text x= 200e6"}};
  Command forking = shell("for each in $(seq 20); do sleep .2 & done; wait");
  EXPECT_TRUE(run(hungry).ending.succeeded());
  EXPECT_TRUE(run(forking).ending.succeeded());
  hungry.limits.memory_mb = 32;
  forking.limits.pids = 5;
  const CgroupParents cgroups = claim_own_cgroups();
  if (cgroups.contains(Controller::memory) && cgroups.contains(Controller::pids)) {
    EXPECT_EQ(run(hungry).ending.reason, EndReason::memory_limit);
    EXPECT_EQ(run(forking).ending.reason, EndReason::pids_limit);
  } else {
    EXPECT_THAT(error_from([&] { run(hungry); }), HasSubstr("--memory cannot be enforced"));
  }
  neighbour.type("\n");
  EXPECT_EQ(neighbour.end().reason, EndReason::exited);
  EXPECT_THAT(error_from([&] { run({.argv = {"true"}, .limits = {.disk_mb = 1}}); }),
              HasSubstr("--disk cannot be enforced on one command"));
}

TEST_F(Living, TheDiskLimitStopsTheWriterAndLetsAnotherCleanUp) {
  spec.budget.disk_mb = 8;
  create();
  Job neighbour(*environment, shell("echo up; read line; exit 3"));
  ASSERT_TRUE(neighbour.prints("up"));
  const Outcome writer =
      run(shell("for n in $(seq 100); do head -c 1M /dev/zero >$n; "
                "sleep .02; done; touch finished"));
  EXPECT_EQ(writer.ending.reason, EndReason::disk_limit);
  EXPECT_FALSE(status_of(on_host("finished")));
  neighbour.type("\n");
  EXPECT_EQ(neighbour.end().reason, EndReason::exited);
  EXPECT_TRUE(run(shell("sleep .2; rm *")).ending.succeeded());
  EXPECT_TRUE(run(shell("head -c 2M /dev/zero >fits")).ending.succeeded());
  EXPECT_EQ(run(shell("head -c 9M /dev/zero >over")).ending.reason, EndReason::disk_limit);
}

TEST_F(Living, TheOutputLimitEndsATree) {
  create();
  Command chatty = shell("(setsid sleep 1001 &); yes");
  chatty.output_limit = 1000;
  const Outcome outcome = run(chatty);
  EXPECT_EQ(outcome.ending.reason, EndReason::output_limit);
  EXPECT_EQ(outcome.output.size(), 1000);
  EXPECT_FALSE(environment->is_busy());
}

}  // namespace
}  // namespace provost
