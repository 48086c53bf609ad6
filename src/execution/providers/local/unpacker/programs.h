// `provostd layer MODE`, which runs in a helper sandbox on the layer at `helper_layer_folder`.
//
// | Mode              | Does                                                                  |
// | unpack            | writes the archive on standard input there                            |
// | unpack-as-one-id  | the same, leaving all files to the helper's own user                  |
// | hash              | only reads that archive                                               |
// | upload=BYTES      | writes a workspace's archive of at most that size there               |
// | seal              | turns the writable layer that is there into one that can be shared    |
// | seal-with-tmp     | the same, and keeps what it has in /tmp                               |
// | pack              | writes it, as it is, to the file `archive` in `helper_archive_folder`  |
// | restore           | writes such an archive on standard input there                        |
// | restore-as-one-id | the same, leaving all files to the helper's own user                  |
//
// It answers with a line of the plain archive's hash, a line of the bytes in the layer's files, and
// its implied folders, each ended by a zero byte. An upload has a line of its entries instead.
#pragma once

#include <string_view>

namespace provost {

inline constexpr const char* helper_layer_folder = "/layer";
inline constexpr const char* helper_archive_folder = "/packed";
inline constexpr std::string_view upload_mode = "upload=";

int layer_main(std::string_view mode);

}  // namespace provost
