#include "execution/channels/browser/downloads.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"

namespace provost::browser {
namespace {

constexpr std::uint64_t most_download_bytes = 128 * mebibyte;
constexpr std::size_t most_waiting_downloads = 20;

std::string safe_file_name(std::string_view suggested) {
  std::string name(utf8_suffix(to_utf8(suggested), 120));
  const auto is_unsafe = [](char byte) {
    return byte == '/' || byte == '\\' || std::iscntrl(static_cast<unsigned char>(byte)) != 0;
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  return name.find_first_not_of('.') == std::string::npos ? "download" : name;
}

}  // namespace

std::string free_path(const std::string& folder, const std::string& name,
                      std::set<std::string>& taken) {
  const std::size_t dot = std::min(name.find('.', 1), name.size());
  std::string path = path_below(folder, name);
  for (int number = 2; !taken.insert(path).second; ++number) {
    path =
        path_below(folder, fmt::format("{}-{}{}", name.substr(0, dot), number, name.substr(dot)));
  }
  return path;
}

void announce_file(ScreenClient& client, ScreenFileKind kind, const std::string& path) {
  const json::object file{{"kind", name_of(kind)}, {"path", path}};
  client.send(ScreenFrame::file, json::serialize(file));
}

Downloads::Downloads(Cdp& cdp, std::string context, std::string folder)
    : cdp_(cdp), context_(std::move(context)), folder_(std::move(folder)) {
  make_folders(folder_);
  cdp_.send("Browser.setDownloadBehavior", {{"behavior", "allowAndName"},
                                            {"browserContextId", context_},
                                            {"downloadPath", folder_},
                                            {"eventsEnabled", true}});
}

void Downloads::cancel(const std::string& id) {
  cdp_.send("Browser.cancelDownload", {{"guid", id}, {"browserContextId", context_}});
}

void Downloads::note(const CdpEvent& event) {
  const std::string id = text_in(event.params, "guid");
  if (event.method == "Browser.downloadWillBegin") {
    ++begun_;
    if (waiting_.size() < most_waiting_downloads) {
      waiting_.push_back({id, text_in(event.params, "suggestedFilename")});
    } else {
      ++turned_away_;
      cancel(id);
    }
    return;
  }
  const std::string state = text_in(event.params, "state");
  const auto download = std::ranges::find(waiting_, id, &Download::id);
  if (download != waiting_.end() && download->failure.empty()) {
    download->size =
        std::max(integer_in(event.params, "receivedBytes"), integer_in(event.params, "totalBytes"));
    download->is_complete = state == "completed";
    std::uint64_t total = 0;
    for (const Download& other : waiting_) {
      total += other.failure.empty() ? other.size : 0;
    }
    if (total > most_download_bytes) {
      download->failure = "a step's downloads may have 128 MiB in all";
      cancel(id);
    } else if (state == "canceled") {
      download->failure = "it was broken off";
    }
  }
  if (state == "completed" && (download == waiting_.end() || !download->failure.empty())) {
    ::unlink(path_below(folder_, safe_file_name(id)).c_str());
  }
}

bool Downloads::is_busy() const {
  return std::ranges::any_of(waiting_, [](const Download& download) {
    return !download.is_complete && download.failure.empty();
  });
}

Downloads::Delivery Downloads::deliver(ScreenClient& client, const Masks& masks,
                                       std::set<std::string>& taken) {
  Delivery delivery;
  for (Download& download : std::exchange(waiting_, {})) {
    const std::string name = safe_file_name(masks.apply(download.name));
    if (download.failure.empty() && !download.is_complete) {
      delivery.notes.push_back("the download " + in_quotes(name) + " comes with a later step");
      waiting_.push_back(std::move(download));
      continue;
    }
    const Descriptor folder = open_folder(folder_);
    const Descriptor file = open_beneath(folder.get(), download.id, O_RDONLY | O_NONBLOCK);
    if (!download.failure.empty() || !file) {
      const std::string why = download.failure.empty() ? "its file has gone" : download.failure;
      delivery.notes.push_back("the download " + in_quotes(name) + " failed: " + why);
      continue;
    }
    ::unlinkat(folder.get(), download.id.c_str(), 0);
    delivery.paths.push_back(free_path("downloads", name, taken));
    announce_file(client, ScreenFileKind::download, delivery.paths.back());
    read_blocks(file.get(), [&](std::string_view block) { client.send(ScreenFrame::data, block); });
  }
  if (const std::uint64_t count = std::exchange(turned_away_, 0); count > 0) {
    delivery.notes.push_back(fmt::format("{} refused: a step takes at most {}",
                                         count_of(count, "download"), most_waiting_downloads));
  }
  return delivery;
}

}  // namespace provost::browser
