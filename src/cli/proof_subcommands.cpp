// `receipt` and `audit`: the signed records, and their verification with nothing but a public key.

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/home.h"
#include "base/text.h"
#include "base/tls/library.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/reply.h"
#include "contract/provider_exit.h"
#include "control/audit/format/verification.h"
#include "verifier/receipt_format/envelope.h"

namespace provost::cli {
namespace {

constexpr std::size_t largest_receipt = 64 * mebibyte;

constexpr Flag key_flag{"key", "FILE",
                        "Public keys as a JWK Set, a JWK or PEM. Default: this home's "
                        "keys/public.jwks."};
constexpr Flag log_tenant_flag{"tenant", "NAME",
                               "Whose log; for the owner. Default: the caller's."};

struct ReceiptReport {
  bool intact = false;
  std::optional<std::string> key_id;
  std::optional<std::string> problem;
  std::optional<ReceiptStatement> statement;

  static void describe(auto& self, auto& field) {
    field("intact", self.intact);
    field("key_id", self.key_id);
    field("problem", self.problem);
    field("statement", self.statement);
  }
};

Descriptor open_operand(const std::string& path) {
  return path == "-" ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY);
}

std::vector<PublicKey> trusted_keys(const Arguments& arguments) {
  if (const std::optional<std::string> path = arguments.value("key")) {
    return parse_public_keys(read_file(*path), *path);
  }
  const std::string path = Home::locate().public_keys_file();
  const std::optional<std::string> text = read_file_if_present(path);
  if (!text) {
    throw Error(ErrorKind::invalid,
                "there is no " + path + "; give the signer's public key with --key FILE");
  }
  return parse_public_keys(*text, path);
}

int get_receipt(const Arguments& arguments) {
  print(Client().get(operation_path(arguments.operands.front(), "/receipt")));
  return 0;
}

std::string format_statement(const ReceiptStatement& statement, const std::string& key_id) {
  const ReceiptPredicate& predicate = statement.predicate;
  std::vector<Row> rows{{"operation", predicate.operation_id},
                        {"command", shell_words(predicate.command)},
                        {"state", std::string(name_of(predicate.state))},
                        {"verdict", std::string(name_of(predicate.verdict))}};
  for (const ReceiptSubject& subject : statement.subjects) {
    for (const auto& [algorithm, digest] : subject.digest) {
      rows.push_back({subject.name, std::string(algorithm).append(":").append(digest)});
    }
  }
  return "the receipt is intact, signed by key " + key_id + "\n" + format_table(rows);
}

int check_receipt(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const std::vector<PublicKey> keys = trusted_keys(arguments);
  const ReceiptReading reading =
      verify_receipt(read_to_end(open_operand(path).get(), largest_receipt, path), keys);
  ReceiptReport report{.intact = reading.statement.has_value(), .statement = reading.statement};
  if (report.intact) {
    report.key_id = reading.key_id;
  } else {
    report.problem = reading.problem;
    remark("the receipt is not valid: " + reading.problem);
  }
  if (arguments.wants_json()) {
    print_json(to_json(report));
  } else if (reading.statement) {
    print(format_statement(*reading.statement, reading.key_id));
  }
  return report.intact ? 0 : exit_no;
}

int check_inventory(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const std::vector<PublicKey> keys = trusted_keys(arguments);
  const std::string text = read_to_end(open_operand(path).get(), largest_receipt, path);
  json::object report{{"intact", false}};
  std::string line;
  try {
    const OpenedEnvelope opened = open_envelope(text, keys, exit_predicate_type);
    const auto inventory = from_node<ExitInventory>(Node(opened.statement).at("predicate"));
    report = {{"intact", true}, {"key_id", opened.key_id}, {"inventory", to_json(inventory)}};
    line = "the inventory is intact, signed by key " + opened.key_id + ": " +
           printable(inventory.provider) + " is " + text_of(inventory.verdict) + "\n";
  } catch (const Error& error) {
    report["problem"] = printable(error.what());
    remark("the inventory is not valid: " + printable(error.what()));
  }
  if (arguments.wants_json()) {
    print_json(report);
  } else {
    print(line);
  }
  return line.empty() ? exit_no : 0;
}

std::string audit_target(const Arguments& arguments, const std::string& path) {
  const std::optional<std::string> tenant = arguments.value("tenant");
  return tenant ? http::with_query(path, {{"tenant", *tenant}}) : path;
}

int export_audit(const Arguments& arguments) {
  Client().download(audit_target(arguments, "/v1/audit"), print);
  return 0;
}

// The daemon also knows the heads that it anchored, so it is asked even when we check for
// ourselves.
AuditReport verify_live_log(const Arguments& arguments, const std::optional<AuditHead>& kept_head,
                            const TimestampRoots* roots) {
  Client client;
  std::optional<std::vector<PublicKey>> keys;
  if (arguments.has("key")) {
    keys = trusted_keys(arguments);
  }
  auto report =
      read_reply<AuditReport>(client.get(audit_target(arguments, "/v1/audit/verification")));
  if (!report.intact || (!keys && !kept_head && roots == nullptr)) {
    return report;
  }
  if (!keys) {
    // Whoever asks only about time stamps relies on the authority, and needs no key of their own.
    keys = kept_head ? trusted_keys(arguments)
                     : parse_public_keys(client.get("/v1/keys"), "the daemon's keys");
  }
  AuditVerifier verifier(*keys, kept_head, roots);
  client.download(audit_target(arguments, "/v1/audit"),
                  [&](std::string_view bytes) { verifier.feed(bytes); });
  return verifier.finish();
}

AuditReport verify_log(const Arguments& arguments) {
  std::optional<AuditHead> kept_head;
  if (const std::optional<std::string> path = arguments.value("head")) {
    kept_head = parse_audit_head(read_file(*path, gibibyte), *path);
  }
  tls::start_without_config();
  std::unique_ptr<TimestampRoots> roots;
  if (const std::optional<std::string> path = arguments.value("timestamp-ca")) {
    roots = std::make_unique<TimestampRoots>(*path);
  }
  if (arguments.operands.empty()) {
    return verify_live_log(arguments, kept_head, roots.get());
  }
  if (arguments.has("tenant")) {
    throw Error(ErrorKind::invalid, "--tenant chooses a live log, so it cannot go with FILE");
  }
  return verify_audit_export(open_operand(arguments.operands.front()).get(),
                             trusted_keys(arguments), kept_head, roots.get());
}

std::string format_timestamp(const AuditTimestamp& stamp) {
  return printable("records 1 to " + std::to_string(stamp.sequence) + " existed at " + stamp.time +
                   ", says " + stamp.authority) +
         "\n";
}

int timestamp_audit(const Arguments& arguments) {
  show_reply<AuditTimestamp>(
      arguments, Client().post(audit_target(arguments, "/v1/audit/timestamps")), format_timestamp);
  return 0;
}

int check_audit(const Arguments& arguments) {
  const AuditReport report = verify_log(arguments);
  if (!report.intact) {
    const std::string place = report.line ? "line " + std::to_string(*report.line) + ": " : "";
    remark("the audit log is not intact: " + place + report.problem.value_or(""));
  }
  if (arguments.wants_json()) {
    print_json(to_json(report));
  } else if (report.intact) {
    print("the audit log of tenant " + printable(report.tenant) +
          " is intact; records: " + std::to_string(report.records) + "\n");
    if (report.last_timestamp) {
      print(format_timestamp(*report.last_timestamp));
      print(report.timestamps_trusted
                ? ""
                : "that authority was not checked; --timestamp-ca FILE does so\n");
    }
  }
  return report.intact ? 0 : exit_no;
}

}  // namespace

std::vector<Subcommand> proof_subcommands() {
  return {
      {"receipt get",
       "OP",
       "Write an operation's signed receipt. It is an in-toto statement in a DSSE envelope.",
       "provost receipt get fix-7 > receipt.json",
       {},
       get_receipt},
      {"receipt verify",
       "FILE",
       "Check a receipt offline. Exits 0 if it is intact under the key, and 1 if not. A FILE of - "
       "is standard input.",
       "provost receipt verify receipt.json --key public.jwks",
       {key_flag},
       check_receipt},
      {"provider verify",
       "FILE",
       "Check the inventory of `provider leave` offline. Exits 0 if it is intact under the key, "
       "and 1 if not.",
       "provost provider verify exit.json --key public.jwks",
       {key_flag},
       check_inventory},
      {"audit export",
       "",
       "Write the audit log as JSON Lines. The last line is its signed head.",
       "provost audit export > audit.jsonl",
       {log_tenant_flag},
       export_audit},
      {"audit verify",
       "[FILE]",
       "Check the live audit log, or an export offline. Exits 0 if it is intact, and 1 if not.",
       "provost audit verify audit.jsonl --head last-week.jsonl",
       {key_flag,
        {"head", "FILE",
         "An earlier export, or its last line, that the log must still contain. Default: none."},
        {"timestamp-ca", "FILE",
         "Certificates in PEM. The log must have a time stamp, and each must be by an authority "
         "under them. Default: any signer will do."},
        log_tenant_flag},
       check_audit},
      {"audit timestamp",
       "",
       "Have the RFC 3161 authority in config.yaml time-stamp the head of the audit log now.",
       "provost audit timestamp",
       {log_tenant_flag},
       timestamp_audit},
  };
}

}  // namespace provost::cli
