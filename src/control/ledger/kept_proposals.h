// What the ledger's copy of a proposal leaves out: the contents of check files, and text that was
// masked. It is kept sealed, and only so that the operation can be run again.
#pragma once

#include <optional>
#include <string>

#include "contract/operation.h"
#include "control/secrets/secret_store.h"

namespace provost {

// Call it in the transaction that admits `stored`. It writes nothing if `stored.proposal` is all of
// `sent`. A check file is kept once for a tenant, however many operations use it.
void keep_proposal(Transaction& transaction, const SecretStore& secrets, const Operation& stored,
                   const Proposal& sent);

// The proposal as it was sent. Nothing if a part of it is no longer kept, or never was.
std::optional<Proposal> recall_proposal(Database& database, const SecretStore& secrets,
                                        const Operation& stored);

// Also removes the check files that no other operation uses.
void forget_proposal(Transaction& transaction, const std::string& tenant,
                     const std::string& operation_id);

}  // namespace provost
