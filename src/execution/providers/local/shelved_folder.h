// A folder of stored files on its way to the Shelf and back. A helper does both.
#pragma once

#include <string>

#include "execution/providers/local/layout.h"
#include "execution/providers/local/local_host.h"

namespace provost {

// The archive, in a file without a name. `owner` is as environments have the folder mounted.
Descriptor pack_for_shelf(LocalHost& host, const std::string& folder, Owner owner);

// Makes the folder. It is not synced.
void restore_from_shelf(LocalHost& host, const std::string& part, const std::string& folder);

// What a crash has left of either.
void drop_shelving_leftovers(LocalHost& host);

}  // namespace provost
