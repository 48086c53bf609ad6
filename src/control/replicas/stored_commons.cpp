#include "control/replicas/stored_commons.h"

#include "base/error.h"

namespace provost {
namespace {

std::string tag_of(const std::string& replica_id) {
  constexpr std::size_t digits = 8;
  return replica_id.substr(replica_id.size() - digits);
}

std::string context_of_note(NoteKind kind, std::string_view name) {
  return "note " + std::string(name_of(kind)) + " " + std::string(name);
}

}  // namespace

std::string StoredCommons::own_tag() const {
  return tag_of(lease_.replica_id());
}

std::set<std::string> StoredCommons::other_tags() {
  std::set<std::string> tags;
  for (const Replica& replica : replicas_.all()) {
    if (replica.is_present() && replica.replica_id != lease_.replica_id()) {
      tags.insert(tag_of(replica.replica_id));
    }
  }
  return tags;
}

void StoredCommons::confirm_lease() {
  Snapshot snapshot = database_.read();
  lease_.check(snapshot);
}

std::map<std::string, bool> StoredCommons::standing_environments() {
  std::map<std::string, bool> found;
  database_.read().for_each("SELECT environment_id, " + holder_in("environments") +
                                " FROM environments WHERE state <> 'destroyed'",
                            Parameters(), [&](const Row& row) {
                              found.emplace(row.text(0), row.text(1) == lease_.replica_id());
                            });
  return found;
}

void StoredCommons::write_note(NoteKind kind, const std::string& name, const std::string& text,
                               std::string_view on_conflict) {
  const std::string sealed = secrets_.sealing_key().seal(text, context_of_note(kind, name));
  Transaction transaction = database_.begin();
  lease_.check(transaction);
  transaction.execute(
      "INSERT INTO shared_notes (kind, name, replica_id, sealed_note) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (kind, name) DO " +
          std::string(on_conflict),
      {name_of(kind), name, lease_.replica_id(), sealed});
  transaction.commit();
}

void StoredCommons::put_note(NoteKind kind, const std::string& name, const std::string& text) {
  write_note(kind, name, text, "UPDATE SET replica_id = $3, sealed_note = $4");
}

std::string StoredCommons::put_first_note(NoteKind kind, const std::string& name,
                                          const std::string& text) {
  write_note(kind, name, text, "NOTHING");
  return notes(kind).at(name);
}

void StoredCommons::drop_note(NoteKind kind, const std::string& name) {
  Transaction transaction = database_.begin();
  lease_.check(transaction);
  transaction.execute("DELETE FROM shared_notes WHERE kind = $1 AND name = $2",
                      {name_of(kind), name});
  transaction.commit();
}

std::map<std::string, std::string> StoredCommons::notes(NoteKind kind) {
  const SealingKey key = secrets_.sealing_key();
  std::map<std::string, std::string> found;
  database_.read().for_each("SELECT name, sealed_note FROM shared_notes WHERE kind = $1",
                            {name_of(kind)}, [&](const Row& row) {
                              const std::optional<Secret> text =
                                  key.unseal(row.text(1), context_of_note(kind, row.text(0)));
                              if (!text) {
                                throw Error("the shared note on " + std::string(row.text(0)) +
                                            " was altered, or sealed with another key");
                              }
                              found.emplace(row.text(0), text->reveal());
                            });
  return found;
}

void drop_orphaned_notes(Transaction& transaction) {
  transaction.execute(
      "DELETE FROM shared_notes WHERE kind = $1 "
      "AND replica_id NOT IN (SELECT replica_id FROM replicas WHERE is_present = 1) "
      "AND name NOT IN (SELECT environment_id FROM environments WHERE state <> 'destroyed')",
      {name_of(NoteKind::outpost)});
}

}  // namespace provost
