#include "execution/gateway/ssh/ssh_agent.h"

#include <gmock/gmock.h>

#include "base/encoding.h"
#include "base/program_output.h"
#include "base/text.h"
#include "execution/gateway/ssh/key_exchange.h"
#include "execution/gateway/ssh/key_files.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"
#include "support/ssh_messages.h"

namespace provost {
namespace {

using testing::HasSubstr;

struct KeyFile {
  explicit KeyFile(const std::string& flags = "-t ed25519") {
    const ScratchFolder folder;
    auto command = split("ssh-keygen -q " + flags, ' ');
    command.insert(command.end(), {"-f", folder / "key"});
    if (flags.find("-N") == std::string::npos) {
      command.insert(command.end(), {"-N", ""});
    }
    const ProgramOutput output = output_of(command);
    EXPECT_TRUE(output.succeeded) << output.text;
    text = read_file(folder / "key");
    public_line = read_file(folder / "key.pub");
    blob = from_base64(split(public_line, ' ').at(1)).value();
  }

  std::string text;
  std::string public_line;
  std::string blob;
};

std::string with_crlf(const std::string& text) {
  return join(split(text, '\n'), "\r\n") + "\r";
}

TEST(SshKeyFiles, GiveTheKeyThatSshKeygenMadeInEveryFormat) {
  for (const char* flags : {"-t ed25519", "-t ecdsa -b 256", "-t ecdsa -b 384", "-t ecdsa -b 521",
                            "-t rsa -b 1024", "-t ecdsa -m PEM", "-t ecdsa -b 521 -m PKCS8",
                            "-t rsa -b 1024 -m PEM", "-t rsa -b 1024 -m PKCS8"}) {
    SCOPED_TRACE(flags);
    const KeyFile file(flags);
    const SshKey public_key = SshKey::from_public_blob(file.blob);
    for (const std::string& text :
         {file.text, std::string(trim(file.text)), with_crlf(file.text)}) {
      const SshKey key = read_private_key(text);
      EXPECT_EQ(key.public_blob(), file.blob);
      const std::string signature = key.sign(key.strongest_algorithm(), "data");
      EXPECT_TRUE(public_key.verifies(signature, "data"));
      EXPECT_FALSE(public_key.verifies(signature, "other data"));
    }
  }
}

// Test 1 of RFC 8032 section 7.1.
TEST(SshKeyFiles, GiveAnEd25519KeyFromPem) {
  const std::string signature =
      read_private_key(rfc_8032_key).sign("ssh-ed25519", "").substr(4 + 11 + 4);
  EXPECT_THAT(to_hex(signature), testing::StartsWith("e5564300c360ac729086e2cc806e828a"));
}

TEST(SshKeyFiles, AreRefusedWithTheFix) {
  const auto error_for = [](const std::string& text) {
    return error_from([&] { read_private_key(text); });
  };
  for (const std::string format : {"RFC4716", "PEM", "PKCS8"}) {
    EXPECT_THAT(error_for(KeyFile("-t ecdsa -a 1 -N phrase -m " + format).text),
                HasSubstr("ssh-keygen -p"));
  }
  const KeyFile file;
  EXPECT_THAT(error_for(file.public_line), HasSubstr("without `.pub`"));
  EXPECT_THAT(error_for(""), HasSubstr("no private key"));
  EXPECT_THAT(error_for(file.text.substr(0, 200)), HasSubstr("last line is missing"));
  EXPECT_THAT(error_for(std::string(file.text).insert(50, "!")), HasSubstr("damaged"));
}

TEST(SshKeyFiles, KnownHostsTrustOnlyPlainKeysThatAreNotRevoked) {
  const KeyFile plain;
  const KeyFile hashed;
  const KeyFile revoked;
  const KeyFile other;
  const std::string text = "[git.test]:22,10.0.0.1\t" + plain.public_line +
                           "|1|c2FsdA==|aGFzaA== " + hashed.public_line + "@revoked * " +
                           revoked.public_line + "git.test " + revoked.public_line +
                           "@cert-authority * " + other.public_line + " # git.test " +
                           other.public_line + "no key here\n";
  EXPECT_EQ(read_host_keys(with_crlf(text)), (std::set{plain.blob, hashed.blob}));
}

TEST(KeyExchangeReader, FindsTheReplyHoweverTheBytesAreSplit) {
  const std::string group = ssh_packet(31, ssh_strings({"prime", "generator"}));
  const std::string reply = ssh_strings({"key", "share", "signature"});
  for (const std::string& rest : {ssh_packet(31, reply), group + ssh_packet(33, reply)}) {
    const std::string bytes = ssh_greeting() + rest;
    for (std::size_t step = 1; step <= bytes.size(); ++step) {
      KeyExchangeReader reader;
      for (std::size_t at = 0; at < bytes.size(); at += step) {
        ASSERT_EQ(reader.feed(bytes.substr(at, step)), at + step < bytes.size());
      }
      EXPECT_EQ(reader.reply().value().host_key + reader.reply()->signature, "keysignature");
    }
  }
}

TEST(KeyExchangeReader, GivesUpOnWhatIsNoKeyExchange) {
  const std::string reply = ssh_packet(31, ssh_strings({"key", "share", "signature"}));
  const std::string filler = ssh_packet(2, std::string(200'000, 'x'));
  for (const std::string& bytes :
       {std::string(9000, '\n') + ssh_greeting() + reply,
        ssh_greeting() + ssh_packet(21, "") + reply, ssh_greeting() + ssh_number(0) + reply,
        ssh_greeting() + ssh_number(1 << 30), ssh_greeting() + ssh_strings({"\x09\x1f"}),
        ssh_greeting().append(filler).append(filler) + reply}) {
    KeyExchangeReader reader;
    EXPECT_FALSE(reader.feed(bytes));
    EXPECT_FALSE(reader.reply());
  }
}

const std::string success = ssh_strings({"\x06"});
const std::string failure = ssh_strings({"\x05"});

class SshAgentTest : public testing::Test {
 protected:
  void start(SecretBinding binding = {.hosts = {"git.test"}}) {
    std::vector<std::unique_ptr<Credential>> keys;
    auto key = std::make_unique<FixedCredential>("KEY", user_.text, std::move(binding));
    credential_ = key.get();
    keys.push_back(std::move(key));
    keys.push_back(std::make_unique<FixedCredential>("SECOND", std::string(rfc_8032_key),
                                                     SecretBinding{.hosts = {"second.test:22"}}));
    agent_.emplace(std::move(keys), [this](const SshSigning& signing) { last_ = signing; });
  }

  MockSession session(const std::string& id) const { return {read_private_key(host_.text), id}; }

  MockSession seen(const std::string& id, const char* host = "git.test", const char* before = "") {
    MockSession result = session(id);
    EXPECT_FALSE(agent_->watch(*Host::parse(host), 22)(before + result.server_bytes()));
    return result;
  }

  SshAgent::Conversation bound(const MockSession& to) {
    auto conversation = agent_->converse();
    EXPECT_EQ(conversation(to.bind()), success);
    return conversation;
  }

  // Empty if it signs.
  std::string refusal(const SshAgent::Conversation& conversation, const std::string& data,
                      std::uint32_t flags = 0) {
    last_.refusal = "(no report)";
    const std::string reply = conversation(sign_request(user_.blob, data, flags));
    if (reply != failure) {
      EXPECT_EQ(reply[4], 14);
      EXPECT_TRUE(SshKey::from_public_blob(user_.blob).verifies(reply.substr(9), data));
    }
    EXPECT_EQ(reply == failure, !last_.refusal.empty());
    return last_.refusal;
  }

  std::string refusal(const MockSession& to) { return refusal(bound(to), to.log_in(user_.blob)); }

  KeyFile user_;
  KeyFile host_;
  FixedCredential* credential_ = nullptr;
  std::optional<SshAgent> agent_;
  SshSigning last_;
};

TEST_F(SshAgentTest, SignsALogInToTheKeysOwnHostAndReportsIt) {
  start();
  const MockSession own = seen("id");
  EXPECT_EQ(refusal(own), "");
  EXPECT_EQ(last_.key_name + " " + last_.host.value().with_port(last_.port), "KEY git.test:22");
  const std::string plain_log_in = ssh_strings({"id"}) + "\x32" +
                                   ssh_strings({"git", "ssh-connection", "publickey"}) + "\x01" +
                                   ssh_strings({"ssh-ed25519", user_.blob});
  EXPECT_EQ(refusal(bound(own), plain_log_in), "");
}

TEST_F(SshAgentTest, WatchesOnlyTheKeysHostsAndPorts) {
  start({.hosts = {"git.test", "web.test/acme/**"}});
  EXPECT_TRUE(agent_->watch(*Host::parse("git.test"), 2222));
  EXPECT_TRUE(agent_->watch(*Host::parse("second.test"), 22));
  EXPECT_FALSE(agent_->watch(*Host::parse("second.test"), 2222));
  EXPECT_FALSE(agent_->watch(*Host::parse("web.test"), 22));
}

TEST_F(SshAgentTest, RefusesOtherHostsThoughTheyHaveTheSameHostKey) {
  start();
  EXPECT_EQ(refusal(seen("own")), "");
  EXPECT_THAT(refusal(session("unseen")), HasSubstr("none of the key's hosts"));
  EXPECT_THAT(refusal(seen("second", "second.test")), HasSubstr("none of the key's hosts"));
  EXPECT_FALSE(last_.host);
}

TEST_F(SshAgentTest, TrustsAnExchangeAfterOtherTextOnlyWithKnownHosts) {
  const char* const head = "HTTP/1.1 200 OK\r\n\r\n";
  start();
  EXPECT_THAT(refusal(seen("id", "git.test", head)), HasSubstr("--known-hosts"));
  start({.hosts = {"git.test"}, .known_hosts = "git.test " + host_.public_line});
  EXPECT_EQ(refusal(seen("id", "git.test", head)), "");
}

TEST_F(SshAgentTest, SignsOnlyForKnownHostKeysIfItHasAny) {
  start({.hosts = {"git.test"}, .known_hosts = "git.test " + host_.public_line});
  EXPECT_EQ(refusal(seen("id")), "");
  EXPECT_THAT(refusal(session("unseen")), HasSubstr("none of the key's hosts"));
  host_ = KeyFile();
  EXPECT_THAT(refusal(seen("id")), HasSubstr("not in the secret's known hosts"));
}

TEST_F(SshAgentTest, SignsNothingButTheWholeLogIn) {
  start();
  const MockSession own = seen("id");
  const auto conversation = bound(own);
  const std::string log_in = own.log_in(user_.blob);
  const std::size_t user_name = log_in.find("git");
  for (std::size_t at = 0; at < log_in.size(); ++at) {
    std::string changed = log_in;
    changed[at] ^= 2;
    EXPECT_EQ(refusal(conversation, changed).empty(), at >= user_name && at < user_name + 3) << at;
    EXPECT_NE(refusal(conversation, log_in.substr(0, at)), "");
  }
  EXPECT_NE(refusal(conversation, log_in + "x"), "");
  EXPECT_THAT(refusal(conversation, "SSHSIG" + ssh_strings({"git", "", "sha512", "hash"})),
              HasSubstr("not this key's log-in"));
  EXPECT_THAT(refusal(agent_->converse(), log_in), HasSubstr("names its session"));
}

TEST_F(SshAgentTest, NeverSignsAfterAFailedBind) {
  start();
  const MockSession own = seen("id");
  MockSession forged = own;
  forged.id = "another id";
  for (const std::string& bind : {forged.bind(), own.bind(true)}) {
    const auto conversation = agent_->converse();
    EXPECT_EQ(conversation(bind), failure);
    EXPECT_THAT(last_.refusal, HasSubstr(bind == forged.bind() ? "is wrong" : "forwarded"));
    EXPECT_NE(refusal(conversation, forged.log_in(user_.blob)), "");
    EXPECT_EQ(conversation(own.bind()), failure);
    EXPECT_NE(refusal(conversation, own.log_in(user_.blob)), "");
  }
  EXPECT_EQ(refusal(own), "");
}

TEST_F(SshAgentTest, SignsWithRsaButNotWithSha1) {
  user_ = KeyFile("-t rsa -b 1024");
  start();
  const MockSession own = seen("id");
  EXPECT_EQ(refusal(bound(own), own.log_in(user_.blob, "rsa-sha2-256"), 2), "");
  EXPECT_EQ(refusal(bound(own), own.log_in(user_.blob, "rsa-sha2-512"), 4), "");
  EXPECT_THAT(refusal(bound(own), own.log_in(user_.blob, "rsa-sha2-512"), 2), HasSubstr("flags"));
  EXPECT_THAT(refusal(bound(own), own.log_in(user_.blob, "ssh-rsa")), HasSubstr("SHA-1"));
}

TEST_F(SshAgentTest, StopsSigningOnceTheSecretIsGoneOrChanged) {
  start();
  const MockSession own = seen("id");
  EXPECT_EQ(refusal(own), "");
  credential_->current = Secret(host_.text);
  EXPECT_THAT(refusal(own), HasSubstr("another key"));
  credential_->current.reset();
  EXPECT_THAT(refusal(own), HasSubstr("expired"));
}

TEST_F(SshAgentTest, ListsOnlyTheKeysOfTheBoundHost) {
  start();
  const std::string request = ssh_strings({"\x0b"});
  const auto list_of = [](std::size_t count, const std::string& keys) {
    return ssh_strings({"\x0c" + ssh_number(count) + keys});
  };
  const std::string first = ssh_strings({user_.blob, "KEY"});
  const std::string second = ssh_strings({read_private_key(rfc_8032_key).public_blob(), "SECOND"});
  EXPECT_EQ(agent_->converse()(request), list_of(2, first + second));
  EXPECT_EQ(bound(seen("own"))(request), list_of(1, first));
  EXPECT_EQ(last_.refusal, "");
  EXPECT_EQ(bound(session("unseen"))(request), list_of(0, ""));
  EXPECT_THAT(last_.refusal, HasSubstr("none of the key's hosts"));
}

TEST_F(SshAgentTest, RefusesAllOtherRequestsHoweverTheyAreSplit) {
  start();
  const auto conversation = agent_->converse();
  for (int type = 0; type < 256; ++type) {
    std::string reply;
    for (const char byte : ssh_strings({static_cast<char>(type) + ssh_strings({"query"})})) {
      reply += conversation({&byte, 1});
    }
    EXPECT_EQ(reply == failure, type != 11) << type;
  }
  const std::string longest = ssh_strings({std::string(256 * kibibyte, 'x')});
  EXPECT_EQ(conversation(longest + longest), failure + failure);
  EXPECT_THAT(error_from([&] { conversation(ssh_number((256 * kibibyte) + 1)); }),
              HasSubstr("256 KiB"));
}

TEST_F(SshAgentTest, RemembersOnlyTheLatestExchanges) {
  start();
  const MockSession own = seen("id");
  const std::string other = session("other").server_bytes();
  for (int count = 1; count < 1024; ++count) {
    agent_->watch(*Host::parse("git.test"), 22)(other);
  }
  EXPECT_EQ(refusal(own), "");
  seen("one more");
  EXPECT_NE(refusal(own), "");
}

TEST_F(SshAgentTest, NamesASecretThatItCannotUse) {
  EXPECT_THAT(error_from([&] { start({.hosts = {"git.test/acme/**"}}); }),
              HasSubstr("KEY as an SSH key: it needs a --host"));
  EXPECT_THAT(error_from([&] { start({.hosts = {"git.test"}, .known_hosts = "nonsense"}); }),
              HasSubstr("trusts no host key"));
  user_.text = "a token";
  EXPECT_THAT(error_from([&] { start(); }), HasSubstr("KEY as an SSH key: it is no private key"));
}

}  // namespace
}  // namespace provost
