// The bodies that only the routes know, and that have no struct in the contract.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "contract/decision.h"
#include "contract/proposal.h"

namespace provost::rest {

struct ExecutionRequest {
  std::string ticket;
  Proposal proposal;

  static void describe(auto& self, auto& field) {
    field("ticket", self.ticket, required);
    field("proposal", self.proposal, required);
  }
};

struct IssuedTicket {
  std::string ticket;
  std::string operation_id;
  Decision decision;

  static void describe(auto& self, auto& field) {
    field("ticket", self.ticket);
    field("operation_id", self.operation_id);
    field("decision", self.decision);
  }
};

struct RevocationRequest {
  std::optional<std::string> ticket;
  std::optional<std::string> nonce;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("ticket", self.ticket);
    field("nonce", self.nonce);
  }
};

struct RevokedTicket {
  std::string nonce;
  bool revoked = true;
  std::optional<std::string> operation_id;

  static void describe(auto& self, auto& field) {
    field("nonce", self.nonce);
    field("revoked", self.revoked);
    field("operation_id", self.operation_id);
  }
};

// The name is the one that CDP clients look for.
struct CdpVersion {
  std::string socket_url;

  static void describe(auto& self, auto& field) { field("webSocketDebuggerUrl", self.socket_url); }
};

struct SignalRequest {
  std::uint32_t signal = 0;

  void validate() const;
  static void describe(auto& self, auto& field) { field("signal", self.signal, required); }
};

struct Acknowledgement {
  std::string operation_id;

  static void describe(auto& self, auto& field) { field("operation_id", self.operation_id); }
};

struct OutputChunk {
  std::uint64_t offset = 0;
  std::string base64;

  static void describe(auto& self, auto& field) {
    field("offset", self.offset);
    field("base64", self.base64);
  }
};

struct UnconfirmedLogin {
  bool pending = true;

  static void describe(auto& self, auto& field) { field("pending", self.pending); }
};

struct Health {
  std::string status = "ok";

  static void describe(auto& self, auto& field) { field("status", self.status); }
};

}  // namespace provost::rest
