#include "execution/providers/local/containment/redirect_rules.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

// These leave out what the C library has defined, so they come after it.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netlink.h>

#include <cstddef>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "execution/providers/local/containment/loopback.h"

namespace provost {
namespace {

constexpr std::string_view table_name = "provost";
constexpr std::string_view action = "redirect connections with nftables";
constexpr std::uint16_t dns_port = 53;

struct Chain {
  std::string_view name;
  std::string_view type;
  std::int32_t priority;
  std::uint32_t policy;
};

constexpr Chain inside{"inside", "filter", NF_IP_PRI_RAW, NF_ACCEPT};
constexpr Chain outward{"outward", "nat", NF_IP_PRI_NAT_DST, NF_DROP};

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(int type, const std::string& value) {
  const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()),
                      static_cast<std::uint16_t>(type)};
  std::string bytes = bytes_of(header) + value;
  bytes.resize(NLA_ALIGN(bytes.size()));
  return bytes;
}

std::string nested(int type, const std::string& attributes) {
  return attribute(type | NLA_F_NESTED, attributes);
}

std::string number(int type, std::uint32_t value) {
  return attribute(type, bytes_of(htonl(value)));
}

std::string text(int type, std::string_view value) {
  return attribute(type, std::string(value) + '\0');
}

std::string message(int type, int flags, const nfgenmsg& subject, const std::string& attributes) {
  const std::string body = bytes_of(subject) + attributes;
  const nlmsghdr header{.nlmsg_len = static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()),
                        .nlmsg_type = static_cast<std::uint16_t>(type),
                        .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)};
  return bytes_of(header) + body;
}

std::string batch(const std::string& changes) {
  const nfgenmsg subject{AF_UNSPEC, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
  return message(NFNL_MSG_BATCH_BEGIN, 0, subject, "") + changes +
         message(NFNL_MSG_BATCH_END, 0, subject, "");
}

std::string change(nf_tables_msg_types type, int flags, const std::string& attributes) {
  return message(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | flags,
                 {NFPROTO_IPV4, NFNETLINK_V0, 0}, attributes);
}

std::string expression(std::string_view name, const std::string& attributes) {
  return nested(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

std::string packet_has(nft_payload_bases header, std::uint32_t offset, const std::string& bytes) {
  const auto size = static_cast<std::uint32_t>(bytes.size());
  return expression("payload",
                    number(NFTA_PAYLOAD_DREG, NFT_REG_1) + number(NFTA_PAYLOAD_BASE, header) +
                        number(NFTA_PAYLOAD_OFFSET, offset) + number(NFTA_PAYLOAD_LEN, size)) +
         expression("cmp", number(NFTA_CMP_SREG, NFT_REG_1) + number(NFTA_CMP_OP, NFT_CMP_EQ) +
                               nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, bytes)));
}

std::string source_starts_with(const std::string& bytes) {
  return packet_has(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, saddr), bytes);
}

std::string destination_starts_with(const std::string& bytes) {
  return packet_has(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), bytes);
}

std::string protocol_is(std::uint8_t protocol) {
  return packet_has(NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, protocol), bytes_of(protocol));
}

std::string load(nft_registers target, const std::string& data) {
  return expression("immediate",
                    number(NFTA_IMMEDIATE_DREG, target) + nested(NFTA_IMMEDIATE_DATA, data));
}

std::string leave_alone() {
  return load(NFT_REG_VERDICT, nested(NFTA_DATA_VERDICT, number(NFTA_VERDICT_CODE, NF_ACCEPT)));
}

std::string redirect_to(std::uint16_t port) {
  return load(NFT_REG_1, attribute(NFTA_DATA_VALUE, bytes_of(htons(port)))) +
         expression("redir", number(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1));
}

std::string new_chain(const Chain& chain) {
  const std::string hook =
      number(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT) + number(NFTA_HOOK_PRIORITY, chain.priority);
  return change(NFT_MSG_NEWCHAIN, 0,
                text(NFTA_CHAIN_TABLE, table_name) + text(NFTA_CHAIN_NAME, chain.name) +
                    text(NFTA_CHAIN_TYPE, chain.type) + nested(NFTA_CHAIN_HOOK, hook) +
                    number(NFTA_CHAIN_POLICY, chain.policy));
}

std::string new_rule(const Chain& chain, const std::string& expressions, int flags = 0) {
  return change(NFT_MSG_NEWRULE, NLM_F_APPEND | flags,
                text(NFTA_RULE_TABLE, table_name) + text(NFTA_RULE_CHAIN, chain.name) +
                    nested(NFTA_RULE_EXPRESSIONS, expressions));
}

// The kernel works within send(). Only the last change asks for an acknowledgement, so the first
// answer is either that or the first error.
void commit(const std::string& request) {
  const Descriptor kernel(
      check_call(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER), action));
  check_call(send(kernel.get(), request.data(), request.size(), 0), action);
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } answer{};
  check_call(recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT), action);
  if (answer.header.nlmsg_type != NLMSG_ERROR) {
    throw SystemError(EPROTO, action);
  }
  if (answer.outcome.error != 0) {
    throw SystemError(-answer.outcome.error, action);
  }
}

}  // namespace

void install_redirect_rules(std::uint16_t connection_port, std::uint16_t lookup_port) {
  const std::string is_lookup =
      protocol_is(IPPROTO_UDP) +
      packet_has(NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(udphdr, dest), bytes_of(htons(dns_port)));
  std::string changes = change(NFT_MSG_NEWTABLE, 0, text(NFTA_TABLE_NAME, table_name));
  changes += new_chain(inside) + new_chain(outward);
  for (const std::string& own : {std::string{IN_LOOPBACKNET}, bytes_of(htonl(sandbox_address))}) {
    const std::string is_to_own = destination_starts_with(own);
    changes += new_rule(inside, is_to_own + source_starts_with(own) + expression("notrack", ""));
    changes += new_rule(outward, is_to_own + leave_alone());
  }
  changes += new_rule(outward, protocol_is(IPPROTO_TCP) + redirect_to(connection_port));
  changes += new_rule(outward, is_lookup + redirect_to(lookup_port), NLM_F_ACK);
  commit(batch(changes));
}

}  // namespace provost
