#include "execution/channels/ssh/ssh_channel.h"

#include <thread>

#include <gmock/gmock.h>

#include "base/encoding.h"
#include "base/program_output.h"
#include "execution/channels/ssh/command_line.h"
#include "execution/channels/ssh/user_certificate.h"
#include "execution/gateway/ssh/key_files.h"
#include "support/error_from.h"
#include "support/loopback_errand.h"
#include "support/scratch_folder.h"
#include "support/ssh_messages.h"

namespace provost {
namespace {

using testing::HasSubstr;

SshCall call_to(std::string host) {
  return {.host = std::move(host),
          .user = "deploy",
          .host_keys = {"ssh-ed25519 " + to_base64(read_private_key(rfc_8032_key).public_blob())},
          .command = {"true"},
          .certificate_authority = "ca"};
}

TEST(RemoteCommandLine, GivesAShellExactlyTheWords) {
  std::vector<std::string> words{"printf", "[%s]"};
  std::string expected;
  for (const char* word : {"", "a b", "$(echo x)", "`echo x`", "'; echo x; '", "\\", "\\'", "*",
                           "~", "a\nb", "{a,b}", "#", "a=b", "!!", "\xff"}) {
    words.emplace_back(word);
    expected.append("[").append(word).append("]");
  }
  for (const char* shell : {"sh", "bash"}) {
    EXPECT_EQ(output_of({shell, "-c", remote_command_line(words)}).text, expected);
  }
}

TEST(RemoteCommandLine, TheFirstWordIsAlwaysAProgram) {
  EXPECT_EQ(remote_command_line({"systemctl", "restart", "--now"}), "systemctl restart --now");
  for (const char* first : {"A=b", "time", "!", "-x"}) {
    EXPECT_FALSE(output_of({"env", "PATH=/dev/null", "/bin/bash", "-c",
                            remote_command_line({first, "echo", "ran"})})
                     .text.starts_with("ran"));
  }
}

TEST(UserCertificate, IsReadByOpenSshAsOneCommandForOneMinute) {
  const SshKey key = read_private_key(rfc_8032_key);
  const std::string blob =
      issue_user_certificate(key, key.public_blob(), {"deploy", "provost op_1", "restart 'a b'"},
                             *parse_time("2030-01-01T00:00:00Z"));
  const ScratchFolder folder;
  const std::string file =
      folder.write("cert", "ssh-ed25519-cert-v01@openssh.com " + to_base64(blob));
  const ProgramOutput shown = output_of({"env", "TZ=UTC", "ssh-keygen", "-L", "-f", file});
  ASSERT_TRUE(shown.succeeded) << shown.text;
  EXPECT_THAT(shown.text, HasSubstr("user certificate"));
  EXPECT_THAT(shown.text, HasSubstr("Key ID: \"provost op_1\""));
  EXPECT_THAT(shown.text, HasSubstr("from 2029-12-31T23:59:30 to 2030-01-01T00:01:00"));
  EXPECT_THAT(shown.text,
              testing::ContainsRegex("Principals:\\s+deploy\\s+Critical Options:\\s+force-command "
                                     "restart 'a b'\\s+Extensions: \\(none\\)"));
}

TEST(SshCall, IsChecked) {
  const auto complaint_after = [](const auto& change) {
    SshCall call = call_to("{host}.test:2222");
    change(call);
    return error_from([&] { validate_ssh_call(call); });
  };
  EXPECT_EQ(complaint_after([](SshCall&) {}), "(no error)");
  EXPECT_EQ(complaint_after([](SshCall& call) { call.host = "[::1]"; }), "(no error)");
  EXPECT_THAT(complaint_after([](SshCall& call) { call.host = "root@a.test"; }),
              HasSubstr("no user"));
  EXPECT_THAT(complaint_after([](SshCall& call) { call.key = "k"; }), HasSubstr("either"));
  EXPECT_THAT(complaint_after([](SshCall& call) { call.host_keys = {}; }),
              HasSubstr("at least one"));
  EXPECT_THAT(complaint_after([](SshCall& call) { call.host_keys[0].replace(0, 11, "ssh-rsa"); }),
              HasSubstr("no host key"));
  EXPECT_THAT(complaint_after([](SshCall& call) { call.command = {}; }), HasSubstr("a program"));
  EXPECT_THAT(complaint_after([](SshCall& call) { call.command.emplace_back(1, '\0'); }),
              HasSubstr("NUL"));
}

TEST(SshChannel, ASilentServerHoldsItOnlyUntilTheDeadline) {
  const LoopbackListener silent;
  LoopbackErrand errand;
  errand.secrets = {{"ca", std::string(rfc_8032_key)}};
  errand.timeout = Duration(200);
  const ChannelReply reply = run_ssh(call_to("a.test:" + silent.port()), errand);
  EXPECT_EQ(reply.delivery, Delivery::not_sent);
  EXPECT_THAT(reply.problem, HasSubstr("timed out"));
}

TEST(SshChannel, AServerThatHangsUpGetsNoCommand) {
  const LoopbackListener rude;
  const std::jthread server([&] { rude.accept(); });
  LoopbackErrand errand;
  errand.secrets = {{"ca", std::string(rfc_8032_key)}};
  const ChannelReply reply = run_ssh(call_to("a.test:" + rude.port()), errand);
  EXPECT_EQ(reply.delivery, Delivery::not_sent);
  EXPECT_THAT(reply.problem, HasSubstr("cannot start SSH"));
}

}  // namespace
}  // namespace provost
