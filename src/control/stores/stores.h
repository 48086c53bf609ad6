// Opens a home's database and blobs where its settings say.
//
// A daemon that started on an empty store would forget which operations have run. So the home notes
// that its records have left it, the records note where their blobs are, and settings that disagree
// are refused.
#pragma once

#include <memory>
#include <string>

#include "base/home.h"
#include "store/blobs.h"
#include "store/database.h"
#include "store/settings.h"

namespace provost {

class RemovalWatch;

// Beside the keys, so that it goes to another machine with them.
void note_use_of_postgresql(const Home& home);

// In PostgreSQL, the `stage` of the claim after a move, and once a daemon has started.
inline constexpr std::string_view moved_stage = "moved";
inline constexpr std::string_view used_stage = "used";

// For a home whose config names PostgreSQL.
void require_records_moved(const Home& home);
// `identity` is that of the home.
Engine choose_engine(const Home& home, const StoreSettings& settings, const std::string& identity);
// For a database of that engine, before any other use. Returns it.
Database& take_into_use(Database& database, const Home& home, const StoreSettings& settings);

std::unique_ptr<BlobStore> open_blobs(const Home& home, const StoreSettings& settings,
                                      Database& records, RemovalWatch* removals = nullptr);
// From then on, the records open only with their bucket.
void note_use_of_bucket(Database& records);
// Whatever the home still holds.
std::unique_ptr<BlobStore> open_bucket_of(const Home& home, const S3Settings& settings,
                                          Database& records, RemovalWatch* removals = nullptr);

}  // namespace provost
