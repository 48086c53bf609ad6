// The messages here are spelled out from RFC 1035. Real resolvers are tested in tests/e2e.

#include "guest/dns.h"

#include <set>

#include <gmock/gmock.h>

#include "base/text.h"
#include "support/seeded_property.h"

namespace provost {
namespace {

using namespace std::string_literals;

constexpr char a = 1;
constexpr char aaaa = 28;
constexpr char txt = 16;

constexpr int no_error = 0;
constexpr int format_error = 1;
constexpr int server_failure = 2;
constexpr int no_such_name = 3;
constexpr int not_implemented = 4;

std::string query_for_labels(const std::vector<std::string>& labels, char type = a) {
  std::string query = "id\1\0\0\1\0\0\0\0\0\0"s;
  for (const std::string& label : labels) {
    query += static_cast<char>(label.size()) + label;
  }
  return query + "\0\0"s + type + "\0\1"s;
}

std::string query_for(std::string_view name, char type = a) {
  return query_for_labels(split(name, '.'), type);
}

std::string with_edns(std::string query, char version) {
  query[11] = 1;
  return query + "\0\0\x29\x10\0\0"s + version + "\0\0\0\x0c\0\x0a\0\x08"s + "a cookie";
}

struct Outcome {
  int code = 0;
  std::optional<std::uint32_t> address;

  bool operator==(const Outcome&) const = default;
};

Outcome ask(const std::string& query, MadeUpAddresses& addresses) {
  const std::string reply = answer_dns_query(query, addresses).value();
  Outcome outcome{reply[3] & 0xF};
  if (reply[7] == 1) {
    outcome.address = 0;
    for (const char byte : reply.substr(reply.size() - 4)) {
      outcome.address = *outcome.address << 8 | static_cast<std::uint8_t>(byte);
    }
  }
  return outcome;
}

class Dns : public testing::Test {
 public:
  MadeUpAddresses addresses;

  Outcome outcome(const std::string& query) { return ask(query, addresses); }
};

TEST_F(Dns, AnswersWithTheQuestionAsItWasSent) {
  EXPECT_EQ(answer_dns_query(query_for("aPi.Test"), addresses),
            "id\x85\x80\0\1\0\1\0\0\0\0"
            "\3aPi\4Test\0\0\1\0\1"
            "\xc0\x0c\0\1\0\1\0\0\1\x2c\0\4\xc6\x12\0\1"s);
  EXPECT_EQ(addresses.host_at(0xC6120001), "api.test");
  EXPECT_EQ(addresses.host_at(0xC6120002), "198.18.0.2");
}

TEST_F(Dns, OtherTypesHaveNoRecordsAndUseNoAddress) {
  EXPECT_EQ(outcome(query_for("api.test", aaaa)), Outcome{no_error});
  EXPECT_EQ(outcome(query_for("api.test", txt)), Outcome{no_error});
  EXPECT_EQ(addresses.host_at(0xC6120001), "198.18.0.1");
}

TEST_F(Dns, LocalhostIsTheSandboxItself) {
  EXPECT_EQ(outcome(query_for("LocalHost")).address, 0x7F000001);
  EXPECT_EQ(outcome(query_for("app.localhost")).address, 0x7F000001);
  EXPECT_EQ(outcome(query_for("notlocalhost")).address, 0xC6120001);
}

TEST_F(Dns, SomeNamesDoNotExist) {
  for (const char* name : {"", "invalid", "a.INVALID", "1.0.18.198.in-addr.arpa", "0.ip6.arpa",
                           "127.0.0.1", "a b.test", "a/b.test", "*.test", "caf\xc3\xa9.test"}) {
    EXPECT_EQ(outcome(query_for(name)), Outcome{no_such_name}) << name;
  }
  EXPECT_EQ(outcome(query_for_labels({"api.test"})), Outcome{no_such_name});
  EXPECT_EQ(outcome(query_for_labels({"api\0"s, "test"})), Outcome{no_such_name});
  for (const char* name : {"invalid.test", "notinvalid", "home.arpa", "127.0.0.1.test", "_a-1"}) {
    EXPECT_TRUE(outcome(query_for(name)).address) << name;
  }
}

TEST_F(Dns, NamesAndLabelsHaveALargestSize) {
  const std::string label(63, 'a');
  EXPECT_TRUE(outcome(query_for_labels({label, label, label, label.substr(2)})).address);
  EXPECT_EQ(outcome(query_for_labels({label, label, label, label.substr(1)})).code, format_error);
  EXPECT_EQ(outcome(query_for(label + "a")).code, format_error);
}

TEST_F(Dns, WhatIsNoPlainQueryIsTurnedDown) {
  const auto changed = [](std::size_t at, std::string_view bytes) {
    return query_for("api.test").replace(at, bytes.size(), bytes);
  };
  EXPECT_FALSE(answer_dns_query(changed(2, "\x81"), addresses));
  EXPECT_EQ(outcome(changed(2, "\x28")).code, not_implemented);
  EXPECT_EQ(outcome(changed(5, "\2")).code, format_error);
  EXPECT_EQ(outcome(changed(12, "\xc0\x0c")).code, format_error);
  const std::string whole = query_for("api.test");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    if (size < 12) {
      EXPECT_FALSE(answer_dns_query(whole.substr(0, size), addresses));
    } else {
      EXPECT_EQ(outcome(whole.substr(0, size)).code, format_error) << size;
    }
  }
}

TEST_F(Dns, AnswersEdnsWithEdns) {
  std::string expected = answer_dns_query(query_for("api.test"), addresses).value();
  expected[11] = 1;
  EXPECT_EQ(answer_dns_query(with_edns(query_for("api.test"), 0), addresses),
            expected + "\0\0\x29\x04\xd0\0\0\0\0\0\0"s);
  EXPECT_EQ(answer_dns_query(with_edns(query_for("z"), 1), addresses),
            "id\x85\x80\0\1\0\0\0\0\0\1\1z\0\0\1\0\1\0\0\x29\x04\xd0\1\0\0\0\0\0"s);
}

TEST_F(Dns, KnownNamesStillResolveWhenTheAddressesAreUsedUp) {
  for (std::size_t number = 1; number < MadeUpAddresses::most_names; ++number) {
    const std::uint32_t address = addresses.address_for(std::to_string(number)).value();
    ASSERT_TRUE(address % 256 != 0 && address % 256 != 255);
  }
  const std::uint32_t last = outcome(query_for("last.test")).address.value();
  EXPECT_EQ(last >> 17, 0xC6120000 >> 17);
  EXPECT_EQ(outcome(query_for("more.test")), Outcome{server_failure});
  EXPECT_EQ(outcome(query_for("last.test")).address, last);
  EXPECT_EQ(addresses.host_at(last), "last.test");
}

TEST(DnsProperties, EachNameHasOneAddressThatLeadsBackToIt) {
  expect_for_seeded_cases([] {
    const auto label = rc::gen::container<std::string>(*rc::gen::inRange<std::size_t>(1, 64),
                                                       rc::gen::elementOf("aAbB-_"s));
    MadeUpAddresses addresses;
    std::set<std::string> names;
    std::set<std::uint32_t> given;
    for (int count = *rc::gen::inRange(1, 10); count > 0; --count) {
      const std::string name = *label + "." + *rc::gen::element("test"s, "TEST"s, *label);
      const std::uint32_t address = ask(query_for(name), addresses).address.value();
      RC_ASSERT(ask(query_for(lower_case(name)), addresses).address.value() == address);
      RC_ASSERT(addresses.host_at(address) == lower_case(name));
      names.insert(lower_case(name));
      given.insert(address);
    }
    RC_ASSERT(given.size() == names.size());
  });
}

TEST(DnsProperties, ADamagedQueryGetsAShortReplyThatIsNotAnsweredInTurn) {
  const auto property = [] {
    std::string query = with_edns(query_for("www.api.test"), 0);
    for (int count = *rc::gen::inRange(1, 4); count > 0; --count) {
      const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, query.size() + 1));
      query.replace(at, *rc::gen::inRange(0, 3),
                    *rc::gen::resize(2, rc::gen::arbitrary<std::string>()));
    }
    MadeUpAddresses addresses;
    if (const std::optional<std::string> reply = answer_dns_query(query, addresses)) {
      RC_ASSERT(reply->size() <= query.size() + 16);
      RC_ASSERT(reply->substr(0, 2) == query.substr(0, 2));
      RC_ASSERT(!answer_dns_query(*reply, addresses));
    }
  };
  expect_for_seeded_cases(property, 2000);
}

}  // namespace
}  // namespace provost
