// A log that one daemon begins and others go on with.

#include <gmock/gmock.h>

#include "execution/channels/shell/command_log.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

constexpr Stream out = Stream::standard_output;

class LastingLog : public testing::Test {
 protected:
  ScratchControl control_;

  void set_secret(const std::string& name, const std::string& value) const {
    control_->secrets.set(Identity::owner(), {"shop", name, value, {{"git.test"}}});
  }

  SharedPatterns patterns() const { return control_->secrets.patterns("shop"); }

  std::unique_ptr<CommandLog> take_up(const std::string& prefix) const {
    auto log =
        std::make_unique<CommandLog>(*control_->blobs, [this] { return patterns(); }, prefix);
    log->make_lasting([] { return false; });
    log->take_up();
    return log;
  }

  static std::string content_of(const CommandLog& log) {
    return read_at(log.find(out)->descriptor(), 0, log.find(out)->size());
  }
};

TEST_F(LastingLog, HasEveryByteOnceWhereverTheDaemonsChange) {
  // The end of the first is the start of the second, so that masks overlap.
  set_secret("A", "made-up-0f3a9c51-77d2");
  set_secret("B", "77d2-also-made-up-4410");
  const std::string text =
      "one made-up-0f3a9c51-77d2-also-made-up-4410 two made-up-0f3 made-up-0f3a9c51-77d2 three";
  for (std::size_t first = 0; first <= text.size(); ++first) {
    const std::string prefix = "env." + std::to_string(first);
    for (const std::size_t end : {first, std::min(first + 9, text.size())}) {
      const std::unique_ptr<CommandLog> log = take_up(prefix);
      for (std::size_t at = log->kept(out); at < end; at += 5) {
        log->append(out, text.substr(at, std::min<std::size_t>(5, end - at)));
      }
    }
    const std::unique_ptr<CommandLog> last = take_up(prefix);
    last->append(out, text.substr(last->kept(out)));
    last->finish();
    ASSERT_EQ(content_of(*last), redact(patterns(), text)) << "first cut at " << first;
    Artifact artifact;
    last->note_scan(out, artifact);
    ASSERT_THAT(artifact.secrets_found, testing::ElementsAre("A", "B"));
  }
}

TEST_F(LastingLog, NeedsNoMarksWhileNothingIsMasked) {
  set_secret("A", "made-up-0f3a9c51-77d2");
  take_up("env.1")->append(out, "plain text!");
  EXPECT_THAT(control_->blobs->spool_names(), testing::ElementsAre("env.1.stdout"));
  EXPECT_EQ(take_up("env.1")->kept(out), 11);
}

TEST_F(LastingLog, DropsWhatWasWrittenAfterItsLastWholeMark) {
  set_secret("A", "made-up-0f3a9c51-77d2");
  take_up("env.1")->append(out, "made-up-0f3a9c51-77d2 and");
  control_->blobs->reopen("env.1.stdout")->write(" [secret:A]");
  control_->blobs->reopen("env.1.stdout-marks")->write(R"({"taken": 4)");
  const std::unique_ptr<CommandLog> log = take_up("env.1");
  EXPECT_EQ(log->kept(out), 25);
  EXPECT_EQ(content_of(*log), "[secret:A] and");
}

TEST_F(LastingLog, RepeatsAWriteThatFailed) {
  const std::string spool = control_.home().spool_folder();
  CommandLog log(*control_->blobs, [] { return nullptr; }, "env.1");
  int failures = 0;
  log.make_lasting([&] {
    if (++failures == 3) {
      make_folders(spool);
    }
    return true;
  });
  remove_tree(spool);
  log.append(out, "late");
  EXPECT_EQ(failures, 3);
  EXPECT_EQ(content_of(log), "late");
}

}  // namespace
}  // namespace provost
