#include "control/replicas/stored_shelf.h"

#include <map>

#include "base/error.h"
#include "control/secrets/sealed_blobs.h"

namespace provost {
namespace {

struct PartHashes {
  std::string content;
  std::string sealed;
};

std::string context_of_item(const ShelfItem& item) {
  return "shelf " + std::string(name_of(item.kind)) + " " + item.id;
}

std::optional<PartHashes> find_part(Reader& reader, const std::string& part) {
  std::optional<PartHashes> found;
  reader.for_each(
      "SELECT content_hash, sealed_hash FROM shelf_parts WHERE part = $1 LIMIT 1", {part},
      [&](const Row& row) { found = {std::string(row.text(0)), std::string(row.text(1))}; });
  return found;
}

void delete_item(Transaction& transaction, std::string_view kind, const std::string& id) {
  transaction.execute("DELETE FROM shelf_items WHERE kind = $1 AND item_id = $2", {kind, id});
  transaction.execute("DELETE FROM shelf_parts WHERE kind = $1 AND item_id = $2", {kind, id});
}

}  // namespace

bool StoredShelf::renew(const ShelfItem& item) {
  Transaction transaction = database_.begin();
  const std::size_t changed =
      transaction.execute("UPDATE shelf_items SET shelved_at = $3 WHERE kind = $1 AND item_id = $2",
                          {name_of(item.kind), item.id, format_time(now())});
  transaction.commit();
  return changed > 0;
}

// A part that was there at first may have been collected by the time of the transaction.
void StoredShelf::put(const ShelfItem& item, const std::string& record,
                      const std::vector<std::string>& parts, const Pack& pack) {
  const SealingKey key = secrets_.sealing_key();
  const std::string sealed_record = key.seal(record, context_of_item(item));
  std::map<std::string, PartHashes> stored;
  while (true) {
    std::vector<std::string> missing;
    {
      Transaction transaction = database_.begin();
      if (transaction.execute("INSERT INTO shelf_items (kind, item_id, shelved_at, sealed_record) "
                              "VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                              {name_of(item.kind), item.id, format_time(now()), sealed_record}) ==
          0) {
        return;
      }
      for (const std::string& part : parts) {
        const auto hashes = stored.contains(part) ? stored[part] : find_part(transaction, part);
        if (!hashes) {
          missing.push_back(part);
          continue;
        }
        transaction.execute(
            "INSERT INTO shelf_parts (kind, item_id, part, content_hash, sealed_hash) "
            "VALUES ($1, $2, $3, $4, $5)",
            {name_of(item.kind), item.id, part, hashes->content, hashes->sealed});
      }
      if (missing.empty()) {
        transaction.commit();
        return;
      }
    }
    for (const std::string& part : missing) {
      SealedWriter writer(blobs_, key);
      read_blocks(pack(part).get(), [&](std::string_view bytes) { writer.write(bytes); });
      const Blob blob = writer.commit();
      stored[part] = {blob.content_hash, blob.sealed_hash.value()};
    }
  }
}

std::optional<std::string> StoredShelf::find(const ShelfItem& item) {
  const std::optional<std::string> sealed = database_.read().find_text(
      "SELECT sealed_record FROM shelf_items WHERE kind = $1 AND item_id = $2",
      {name_of(item.kind), item.id});
  if (!sealed) {
    return std::nullopt;
  }
  const std::optional<Secret> record =
      secrets_.sealing_key().unseal(*sealed, context_of_item(item));
  if (!record) {
    throw Error("the shared record of " + item.id + " was altered, or sealed with another key");
  }
  return std::string(record->reveal());
}

std::set<std::string> StoredShelf::list(ShelfKind kind) {
  std::set<std::string> ids;
  database_.read().for_each("SELECT item_id FROM shelf_items WHERE kind = $1", {name_of(kind)},
                            [&](const Row& row) { ids.emplace(row.text(0)); });
  return ids;
}

void StoredShelf::write_part(const std::string& part, int file) {
  const std::optional<PartHashes> hashes = [&] {
    Snapshot snapshot = database_.read();
    return find_part(snapshot, part);
  }();
  if (!hashes) {
    throw Error(ErrorKind::not_found, "the shared files " + part + " have been removed");
  }
  if (unseal_into(file, blobs_.open(hashes->sealed).get(), secrets_.sealing_key()) !=
      hashes->content) {
    throw Error("the shared files " + part + " were altered, or sealed with another key");
  }
}

void StoredShelf::remove(const ShelfItem& item) {
  Transaction transaction = database_.begin();
  delete_item(transaction, name_of(item.kind), item.id);
  transaction.commit();
}

void clear_shelf(Transaction& transaction, const std::string& cutoff,
                 const std::set<std::string>& needed_bases,
                 const std::set<std::string>& needed_snapshots) {
  std::vector<std::pair<std::string, std::string>> spent;
  transaction.for_each(
      "SELECT kind, item_id FROM shelf_items WHERE shelved_at < $1 AND "
      "(kind <> $2 OR item_id NOT IN (SELECT layer_key FROM image_layers))",
      {cutoff, name_of(ShelfKind::image_layer)}, [&](const Row& row) {
        const std::string id(row.text(1));
        if (!needed_bases.contains(id) && !needed_snapshots.contains(id)) {
          spent.emplace_back(row.text(0), id);
        }
      });
  for (const auto& [kind, id] : spent) {
    delete_item(transaction, kind, id);
  }
}

// In one query, since a part can pass from one item to another.
std::set<std::string> blobs_on_shelf(Database& database) {
  std::set<std::string> hashes;
  database.read().for_each("SELECT DISTINCT sealed_hash FROM shelf_parts", Parameters(),
                           [&](const Row& row) { hashes.emplace(row.text(0)); });
  return hashes;
}

bool is_shelf_empty(Database& database) {
  return !database.read().find_integer("SELECT 1 FROM shelf_items LIMIT 1");
}

}  // namespace provost
