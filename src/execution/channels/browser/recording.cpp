#include "execution/channels/browser/recording.h"

#include <fmt/format.h>

#include "base/encoding.h"
#include "base/units.h"

namespace provost::browser {
namespace {

constexpr std::size_t most_recorded_with_pictures = 28 * mebibyte;
constexpr std::size_t most_recorded = 32 * mebibyte;

constexpr std::string_view recording_head = R"(<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Browser recording</title>
<style>
body { font: 15px system-ui; margin: 2em auto; max-width: 1280px; padding: 0 1em }
section { border-top: 1px solid #bbb } pre { white-space: pre-wrap; overflow-wrap: anywhere }
img { max-width: 100%; border: 1px solid #bbb; margin-bottom: 1em } time { color: #666 }
</style>
<h1>Browser recording</h1>
<p>The texts and pictures come from pages, and are not to be trusted.</p>
)";

std::string as_html_text(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    if (byte == '<' || byte == '&') {
      escaped += byte == '<' ? "&lt;" : "&amp;";
    } else {
      escaped += byte;
    }
  }
  return escaped;
}

}  // namespace

bool Recording::has_room_for_picture() const {
  return steps_.size() < most_recorded_with_pictures;
}

void Recording::add(std::string_view verb, std::string_view account, std::string_view jpeg) {
  if (steps_.size() >= most_recorded) {
    ++omitted_;
    return;
  }
  const Time present = now();
  steps_ += fmt::format(
      "<section><h2>{}. {} <time datetime=\"{}\">+{:.1f} s</time></h2>\n<pre>{}</pre>\n", ++count_,
      verb, format_time(present), std::chrono::duration<double>(present - started_).count(),
      as_html_text(account));
  steps_ += jpeg.empty()
                ? "<p>No picture.</p>"
                : "<img alt=\"The tab\" src=\"data:image/jpeg;base64," + to_base64(jpeg) + "\">";
  steps_ += "</section>\n";
}

std::string Recording::html() const {
  return fmt::format("{}<p>Started at {}.</p>\n{}{}", recording_head, format_time(started_), steps_,
                     omitted_ > 0 ? fmt::format("<p>{} more did not fit.</p>\n", omitted_) : "");
}

}  // namespace provost::browser
