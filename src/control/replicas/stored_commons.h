// The FleetCommons in the database. Notes are sealed, since some hold the key of a machine.
#pragma once

#include "contract/commons.h"
#include "control/replicas/replicas.h"
#include "control/secrets/secret_store.h"

namespace provost {

class StoredCommons final : public FleetCommons {
 public:
  StoredCommons(Database& database, const Lease& lease, const Replicas& replicas,
                const SecretStore& secrets)
      : database_(database), lease_(lease), replicas_(replicas), secrets_(secrets) {}

  std::string own_tag() const override;
  std::set<std::string> other_tags() override;
  void confirm_lease() override;
  std::map<std::string, bool> standing_environments() override;

  void put_note(NoteKind kind, const std::string& name, const std::string& text) override;
  std::string put_first_note(NoteKind kind, const std::string& name,
                             const std::string& text) override;
  void drop_note(NoteKind kind, const std::string& name) override;
  std::map<std::string, std::string> notes(NoteKind kind) override;

 private:
  void write_note(NoteKind kind, const std::string& name, const std::string& text,
                  std::string_view on_conflict);

  Database& database_;
  const Lease& lease_;
  const Replicas& replicas_;
  const SecretStore& secrets_;
};

// Those of environments that are destroyed or never got a record, by replicas that are not present.
void drop_orphaned_notes(Transaction& transaction);

}  // namespace provost
