// The bodies that their routes read or write without a struct of the contract. The end-to-end tests
// hold real requests and replies against these.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/decision.h"
#include "contract/operation.h"
#include "contract/proposal.h"

namespace provost::openapi {

struct Problem {
  std::string text;
  int status = 0;

  static void describe(auto& self, auto& field) {
    for (const char* name : {"type", "title", "detail"}) {
      field(name, self.text, required);
    }
    field("status", self.status, required);
    for (const char* name : {"rule_id", "effect", "operation_id"}) {
      field(name, self.text);
    }
  }
};

struct OperationRecord {
  Operation operation;
  std::string summary;

  static void describe(auto& self, auto& field) {
    Operation::describe(self.operation, field);
    field("summary", self.summary);
  }
};

struct Acknowledgement {
  std::string operation_id;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id, required);
  }
};

struct Signal {
  std::uint32_t signal = 0;

  static void describe(auto& self, auto& field) { field("signal", self.signal, required); }
};

struct IssuedTicket {
  std::string ticket;
  std::string operation_id;
  Decision decision;

  static void describe(auto& self, auto& field) {
    field("ticket", self.ticket, required);
    field("operation_id", self.operation_id, required);
    field("decision", self.decision, required);
  }
};

struct TicketedProposal {
  std::string ticket;
  Proposal proposal;

  static void describe(auto& self, auto& field) {
    field("ticket", self.ticket, required);
    field("proposal", self.proposal, required);
  }
};

struct TicketOrNonce {
  std::optional<std::string> ticket;
  std::optional<std::string> nonce;

  static void describe(auto& self, auto& field) {
    field("ticket", self.ticket);
    field("nonce", self.nonce);
  }
};

struct RevokedTicket {
  std::string nonce;
  bool revoked = false;
  std::optional<std::string> operation_id;

  static void describe(auto& self, auto& field) {
    field("nonce", self.nonce, required);
    field("revoked", self.revoked, required);
    field("operation_id", self.operation_id);
  }
};

struct DaemonState {
  bool running = false;
  std::uint32_t pid = 0;
  std::string version;
  std::string url;
  std::uint64_t operations_in_flight = 0;

  static void describe(auto& self, auto& field) {
    field("running", self.running, required);
    field("pid", self.pid, required);
    field("version", self.version, required);
    field("url", self.url);
    field("operations_in_flight", self.operations_in_flight);
  }
};

struct Pending {
  bool pending = true;

  static void describe(auto& self, auto& field) { field("pending", self.pending, required); }
};

struct Health {
  std::string status;

  static void describe(auto& self, auto& field) { field("status", self.status, required); }
};

}  // namespace provost::openapi
