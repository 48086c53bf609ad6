#include "control/ledger/kept_proposals.h"

#include "control/stored_record.h"

namespace provost {
namespace {

template <class AnyProposal>
auto check_files_of(AnyProposal& proposal) {
  std::vector<std::conditional_t<std::is_const_v<AnyProposal>, const CheckFile, CheckFile>*> files;
  for (auto& check : proposal.checks) {
    if (auto* command = std::get_if<CommandCheck>(&check)) {
      for (auto& file : command->files) {
        files.push_back(&file);
      }
    }
  }
  return files;
}

std::string proposal_context(const Operation& operation) {
  return "proposal " + operation.caller.tenant + " " + operation.operation_id;
}

std::string file_context(const std::string& tenant, const std::string& content_hash) {
  return "check file " + tenant + " " + content_hash;
}

void keep_file(Transaction& transaction, const SecretStore& secrets, const Operation& stored,
               const std::string& content_hash, const std::string& content) {
  const std::string& tenant = stored.caller.tenant;
  if (!transaction.find_integer("SELECT 1 FROM kept_files WHERE tenant = $1 AND content_hash = $2",
                                {tenant, content_hash})) {
    transaction.execute(
        "INSERT INTO kept_files (tenant, content_hash, sealed_content) VALUES ($1, $2, $3)",
        {tenant, content_hash,
         secrets.key_for_sealing().seal(content, file_context(tenant, content_hash))});
  }
  transaction.execute(
      "INSERT INTO kept_file_uses (tenant, operation_id, content_hash) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, operation_id, content_hash) DO NOTHING",
      {tenant, stored.operation_id, content_hash});
}

std::optional<std::string> unseal(const SecretStore& secrets,
                                  const std::optional<std::string>& sealed,
                                  const std::string& context) {
  const std::optional<Secret> plain =
      sealed ? secrets.sealing_key().unseal(*sealed, context) : std::nullopt;
  return plain ? std::optional(std::string(plain->reveal())) : std::nullopt;
}

}  // namespace

void keep_proposal(Transaction& transaction, const SecretStore& secrets, const Operation& stored,
                   const Proposal& sent) {
  const auto files = check_files_of(sent);
  const auto hashes = check_files_of(stored.proposal);
  for (std::size_t index = 0; index < files.size(); ++index) {
    keep_file(transaction, secrets, stored, hashes.at(index)->content, files[index]->content);
  }
  if (!secrets.patterns(stored.caller.tenant) && !std::holds_alternative<FileAction>(sent.action) &&
      !std::holds_alternative<BrowserAction>(sent.action)) {
    return;
  }
  Proposal outline = sent;
  const auto outline_files = check_files_of(outline);
  for (std::size_t index = 0; index < files.size(); ++index) {
    outline_files[index]->content = hashes[index]->content;
  }
  if (to_json(outline, Emit::set_only) != to_json(stored.proposal, Emit::set_only)) {
    transaction.execute(
        "INSERT INTO kept_proposals (tenant, operation_id, sealed_proposal) VALUES ($1, $2, $3)",
        {stored.caller.tenant, stored.operation_id,
         secrets.key_for_sealing().seal(to_record(outline), proposal_context(stored))});
  }
}

std::optional<Proposal> recall_proposal(Database& database, const SecretStore& secrets,
                                        const Operation& stored) {
  const std::string& tenant = stored.caller.tenant;
  const std::optional<std::string> sealed = database.read().find_text(
      "SELECT sealed_proposal FROM kept_proposals WHERE tenant = $1 AND operation_id = $2",
      {tenant, stored.operation_id});
  const std::optional<std::string> outline = unseal(secrets, sealed, proposal_context(stored));
  Proposal proposal = outline ? from_record<Proposal>(*outline) : stored.proposal;
  for (CheckFile* file : check_files_of(proposal)) {
    const std::optional<std::string> sealed_content = database.read().find_text(
        "SELECT sealed_content FROM kept_files WHERE tenant = $1 AND content_hash = $2",
        {tenant, file->content});
    std::optional<std::string> content =
        unseal(secrets, sealed_content, file_context(tenant, file->content));
    if (!content) {
      return std::nullopt;
    }
    file->content = std::move(*content);
  }
  return request_hash(proposal) == stored.request_hash ? std::optional(std::move(proposal))
                                                       : std::nullopt;
}

void forget_proposal(Transaction& transaction, const std::string& tenant,
                     const std::string& operation_id) {
  transaction.execute("DELETE FROM kept_proposals WHERE tenant = $1 AND operation_id = $2",
                      {tenant, operation_id});
  transaction.execute(
      "DELETE FROM kept_files WHERE tenant = $1 AND content_hash IN "
      "(SELECT content_hash FROM kept_file_uses WHERE tenant = $1 AND operation_id = $2) "
      "AND NOT EXISTS (SELECT 1 FROM kept_file_uses AS other WHERE other.tenant = $1 "
      "AND other.content_hash = kept_files.content_hash AND other.operation_id <> $2)",
      {tenant, operation_id});
  transaction.execute("DELETE FROM kept_file_uses WHERE tenant = $1 AND operation_id = $2",
                      {tenant, operation_id});
}

}  // namespace provost
