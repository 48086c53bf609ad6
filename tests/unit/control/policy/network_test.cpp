#include <gmock/gmock.h>

#include "base/document.h"
#include "base/text.h"
#include "control/policy/destination_rules.h"
#include "control/policy/granting.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::Not;

std::shared_ptr<const PolicyEdition> edition_of(std::string_view yaml) {
  const Document document = yaml_document(yaml, "config.yaml");
  return std::make_shared<const PolicyEdition>(
      RuleSet{.network = NetworkSettings::read(Node(document))});
}

const NetworkPolicy open{.stated_level = NetworkLevel::open};

// The rule that decides, for a host that turns out to have this address. Nothing is dialled.
std::string rule_on(const NetworkPolicy& granted, std::string_view name, std::string_view address,
                    std::uint16_t port = 443, std::string_view config = "{}") {
  const DestinationRules rules(granted, edition_of(config));
  const Host host = Host::parse(name).value();
  const NetworkRuling ruling = rules.judge_name(host, port);
  const OwnMachine machine{{IpAddress::parse("203.0.113.9").value()}, 7420};
  return ruling.allowed
             ? rules.object_to_address(host, port, IpAddress::parse(address).value(), machine)
                   .value_or(ruling)
                   .rule
             : ruling.rule;
}

TEST(ProtectedDestinations, MetadataIsDeniedInEveryFormAtEveryLevel) {
  const NetworkPolicy widest{.stated_level = NetworkLevel::open,
                             .allow = {"a.test", "0.0.0.0/0", "::/0", "169.254.169.254"}};
  for (const char* address :
       {"169.254.169.254", "169.254.170.2", "::ffff:169.254.169.254", "::ffff:a9fe:a9fe",
        "::169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "2001:0:1:2:3:4:5601:5601",
        "fd00:ec2::254", "fd20:ce::254", "fe80::a9fe:a9fe", "100.100.100.200", "168.63.129.16",
        "192.0.0.192"}) {
    EXPECT_EQ(rule_on(widest, address, address), "builtin.metadata") << address;
    EXPECT_EQ(rule_on({}, address, address), "builtin.metadata") << address;
    EXPECT_EQ(rule_on(widest, "a.test", address), "builtin.metadata") << address;
  }
  EXPECT_EQ(rule_on(widest, "Metadata.Google.Internal.", "203.0.113.1"), "builtin.metadata");
  EXPECT_EQ(rule_on(widest, "a.test", "169.254.169.254", 80,
                    "network: {hosts: {a.test: 169.254.169.254}}"),
            "builtin.metadata");
  EXPECT_EQ(rule_on(widest, "a.test", "203.0.113.1"), "a.test");
  EXPECT_EQ(rule_on(widest, "a.test", "64:ff9b::203.0.113.1"), "a.test");
}

TEST(ProtectedDestinations, EnginesTheDaemonAndTheOperatorsListAreDeniedDespiteARule) {
  const NetworkPolicy all{.allow = {"a.test:*", "127.0.0.0/8:*", "::1", "203.0.113.9:*"}};
  EXPECT_EQ(rule_on(all, "a.test", "203.0.113.1", 2375), "builtin.container-engine");
  EXPECT_EQ(rule_on(all, "a.test", "127.0.0.2", 7420), "builtin.daemon");
  EXPECT_EQ(rule_on(all, "a.test", "203.0.113.9", 7420), "builtin.daemon");
  EXPECT_EQ(rule_on(all, "a.test", "203.0.113.1", 7420), "a.test:*");
  const std::string config =
      "{network: {protected: ['localhost:5999', 203.0.113.64/26], upstream_proxy: "
      "'http://localhost:3128'}, vault: {address: 'http://127.0.0.1:8200', token_file: /decoy}}";
  for (const int port : {5999, 3128, 8200}) {
    EXPECT_EQ(rule_on(all, "a.test", "::ffff:127.0.0.1", static_cast<std::uint16_t>(port), config),
              "protected");
  }
  EXPECT_EQ(rule_on(all, "a.test", "64:ff9b::203.0.113.65", 22, config), "protected");
  EXPECT_EQ(rule_on(all, "a.test", "0.0.0.0", 5999, config), "builtin.private");
  EXPECT_EQ(rule_on(all, "a.test", "127.0.0.1", 6000, config), "a.test:*");
}

TEST(ProtectedDestinations, APrivateAddressMustBeNamed) {
  for (const char* address : {"10.1.2.3", "127.0.0.1", "192.168.0.1", "172.31.0.1", "100.64.0.1",
                              "::1", "fd12::1", "::ffff:10.1.2.3", "2002:a01:203::", "224.0.0.1"}) {
    EXPECT_EQ(rule_on(open, "a.test", address), "builtin.private") << address;
    EXPECT_EQ(rule_on({.allow = {"a.test", "0.0.0.0/0", "::/0"}}, "a.test", address),
              "builtin.private");
    EXPECT_EQ(rule_on({.allow = {"a.test", address}}, "a.test", address), "a.test") << address;
  }
  EXPECT_EQ(rule_on({.allow = {"203.0.113.9"}}, "203.0.113.9", "203.0.113.9"), "builtin.private");
  EXPECT_EQ(rule_on({.allow = {"0.0.0.0/0"}}, "10.1.2.3", "10.1.2.3"), "default-deny");
  EXPECT_EQ(rule_on({.allow = {"10.1.0.0/16"}}, "10.1.2.3", "10.1.2.3"), "10.1.0.0/16");
  const std::string config = "network: {hosts: {'*.corp.test': 10.1.0.0/16}}";
  EXPECT_EQ(rule_on(open, "a.b.corp.test", "10.1.2.3", 443, config), "open");
  EXPECT_EQ(rule_on(open, "a.b.corp.test", "10.2.2.3", 443, config), "builtin.private");
}

TEST(ProtectedDestinations, OpenLeavesDatabasesAndThisMachineToRulesOfTheirOwn) {
  EXPECT_EQ(rule_on(open, "a.test", "203.0.113.1", 22), "open");
  EXPECT_EQ(rule_on(open, "a.test", "203.0.113.1", 5432), "builtin.database-port");
  EXPECT_EQ(rule_on(open, "host.provost.internal", "127.0.0.1"), "builtin.private");
  EXPECT_EQ(rule_on({.allow = {"*.provost.internal"}}, "host.provost.internal", "127.0.0.1"),
            "default-deny");
  EXPECT_EQ(rule_on({.allow = {"host.provost.internal"}}, "host.provost.internal", "127.0.0.1"),
            "host.provost.internal");
}

TEST(DestinationRules, AHintAllowsWhatWasDenied) {
  const Host host = Host::parse("a.test").value();
  const DestinationRules rules({.allow = {"GET a.test/pub/**"}}, edition_of("{}"));
  EXPECT_TRUE(rules.is_for_requests_only(host, 443));
  EXPECT_TRUE(rules.judge_request(host, 443, {{"GET"}, "/pub/a"}).allowed);
  EXPECT_EQ(rules.judge_request(host, 443, {{"GET", "PUT"}, "/pub/a*"}).hint,
            "--allow 'PUT a.test/pub/a%2A'");
  EXPECT_EQ(rules.judge_request(host, 443, {{"GET"}, "/pub/../a"}).hint, "--allow 'GET a.test'");
  EXPECT_EQ(rules.judge_name(host, 22).hint, "--allow a.test:22");
}

TEST(PolicyEdition, ItsVersionFollowsTheNetworkAndHoldsNoPassword) {
  const auto proxied = edition_of("network: {upstream_proxy: 'http://me:made-up@proxy.test:3128'}");
  EXPECT_NE(proxied->version, edition_of("{}")->version);
  EXPECT_THAT(join(proxied->statements, "\n"), Not(HasSubstr("made-up")));
  EXPECT_EQ(proxied->proxy->authorization, "Basic bWU6bWFkZS11cA==");
}

TEST(Granting, ANarrowRuleCannotOpenWhatAWideGrantLeavesClosed) {
  const RuleGrant granted{.allow = {"0.0.0.0/0", "*.internal", "10.1.0.0/16"}, .open = true};
  const auto is_granted = [&](const std::string& rule) {
    const Grants asked{.network = {.allow = {rule}}};
    return !find_ungranted({"shop", "ci", Role::agent}, {&asked}, {&granted});
  };
  for (const char* rule : {"a.test:22", "203.0.113.0/24", "10.1.2.3"}) {
    EXPECT_TRUE(is_granted(rule)) << rule;
  }
  for (const char* rule : {"10.2.0.0/16", "127.0.0.1", "host.provost.internal", "a.test:*"}) {
    EXPECT_FALSE(is_granted(rule)) << rule;
  }
}

}  // namespace
}  // namespace provost
