// The replies that are written without a struct, most of them in the form of another standard. The
// end-to-end tests hold real replies against these.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/openapi/schema.h"
#include "contract/operation.h"
#include "contract/replica.h"

namespace provost::openapi {

void describe_texts(auto& field, auto... keys) {
  const std::string text;
  (field(keys, text, required), ...);
}

struct Problem : Sparse {
  std::string text;
  int status = 0;

  static void describe(auto& self, auto& field) {
    describe_texts(field, "type", "title", "detail");
    field("status", self.status, required);
    for (const char* name :
         {"rule_id", "effect", "operation_id", "approval_id", "lapse", "quota", "retry_after"}) {
      field(name, self.text);
    }
  }
};

struct OperationRecord {
  Operation operation;

  static void describe(auto& self, auto& field) {
    Operation::describe(self.operation, field);
    describe_texts(field, "summary");
  }
};

struct DaemonState : Sparse {
  bool running = false;
  std::uint32_t pid = 0;
  std::string version;
  std::string url;
  std::uint64_t operations_in_flight = 0;
  std::string replica_id;
  std::vector<Replica> replicas;

  static void describe(auto& self, auto& field) {
    field("running", self.running, required);
    field("pid", self.pid, required);
    field("version", self.version, required);
    field("url", self.url);
    field("operations_in_flight", self.operations_in_flight);
    field("replica_id", self.replica_id);
    field("replicas", self.replicas);
  }
};

struct ReplayProgress {
  static void describe(auto& /*self*/, auto& field) { describe_texts(field, "progress"); }
};

struct BuildProgress {
  static void describe(auto& /*self*/, auto& field) { describe_texts(field, "message"); }
};

struct BuildOutput {
  static void describe(auto& /*self*/, auto& field) { describe_texts(field, "base64"); }
};

struct ReceiptSignature {
  static void describe(auto& /*self*/, auto& field) { describe_texts(field, "keyid", "sig"); }
};

struct Receipt {
  std::vector<ReceiptSignature> signatures;

  static void describe(auto& self, auto& field) {
    describe_texts(field, "payloadType", "payload");
    field("signatures", self.signatures);
  }
};

// CycloneDX has its own schema for the parts that are any JSON here.
struct PackageComponent : Sparse {
  std::string text;
  std::vector<JsonText> parts;

  static void describe(auto& self, auto& field) {
    describe_texts(field, "type", "name", "version");
    field("bom-ref", self.text);
    field("purl", self.text);
    field("hashes", self.parts);
    field("externalReferences", self.parts);
    field("properties", self.parts);
  }
};

struct BillOfMaterials : Sparse {
  std::uint32_t version = 0;
  JsonText metadata;
  std::vector<PackageComponent> components;
  std::vector<JsonText> vulnerabilities;

  static void describe(auto& self, auto& field) {
    describe_texts(field, "bomFormat", "specVersion");
    field("version", self.version, required);
    field("metadata", self.metadata);
    field("components", self.components, required);
    field("vulnerabilities", self.vulnerabilities);
  }
};

struct JsonWebKey {
  static void describe(auto& /*self*/, auto& field) {
    describe_texts(field, "kty", "crv", "x", "kid", "alg", "use");
  }
};

struct JsonWebKeySet {
  std::vector<JsonWebKey> keys;

  static void describe(auto& self, auto& field) { field("keys", self.keys); }
};

struct IssuerMetadata {
  std::vector<std::string> words;

  static void describe(auto& self, auto& field) {
    describe_texts(field, "issuer", "jwks_uri");
    for (const char* name : {"response_types_supported", "subject_types_supported",
                             "id_token_signing_alg_values_supported", "claims_supported"}) {
      field(name, self.words);
    }
  }
};

}  // namespace provost::openapi
