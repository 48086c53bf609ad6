// The Shelf, with its records in the database and its parts as blobs. Both are sealed, since a
// snapshot can hold a secret that was exposed.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "contract/commons.h"
#include "control/secrets/secret_store.h"
#include "store/blobs.h"

namespace provost {

class StoredShelf final : public Shelf {
 public:
  StoredShelf(Database& database, BlobStore& blobs, const SecretStore& secrets)
      : database_(database), blobs_(blobs), secrets_(secrets) {}

  bool renew(const ShelfItem& item) override;
  void put(const ShelfItem& item, const std::string& record, const std::vector<std::string>& parts,
           const Pack& pack) override;
  std::optional<std::string> find(const ShelfItem& item) override;
  std::set<std::string> list(ShelfKind kind) override;
  void write_part(const std::string& part, int file) override;
  void remove(const ShelfItem& item) override;

 private:
  Database& database_;
  BlobStore& blobs_;
  const SecretStore& secrets_;
};

// Removes the items that were put there before `cutoff`, a time as text, and are not needed. An
// image's layer is needed while any tenant has it.
void clear_shelf(Transaction& transaction, const std::string& cutoff,
                 const std::set<std::string>& needed_bases,
                 const std::set<std::string>& needed_snapshots);
std::set<std::string> blobs_on_shelf(Database& database);
bool is_shelf_empty(Database& database);

}  // namespace provost
