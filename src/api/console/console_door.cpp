#include "api/console/console_door.h"

#include <algorithm>
#include <array>

// NOLINTBEGIN: these are the assembler's, from bundle.cmake. Each ends with a zero byte.
extern "C" const char provost_console_html[], provost_console_js[], provost_console_css[],
    provost_console_svg[];
// NOLINTEND

namespace provost {
namespace {

struct ConsoleFile {
  std::string_view path;
  std::string_view type;
  const char* text;
};

constexpr auto console_files = std::to_array<ConsoleFile>({
    {"/", "text/html; charset=utf-8", provost_console_html},
    {"/console/app.js", "text/javascript; charset=utf-8", provost_console_js},
    {"/console/app.css", "text/css; charset=utf-8", provost_console_css},
    {"/console/icon.svg", "image/svg+xml", provost_console_svg},
});

// The terminal's library writes style sheets of its own. No style can load anything from outside,
// and no text can become markup, since the one Trusted Types policy lets none through.
constexpr std::string_view console_policy =
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types default";

const ConsoleFile* console_file_for(const http::Head& head) {
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  const auto* found = std::ranges::find(console_files, path, &ConsoleFile::path);
  return found == console_files.end() ? nullptr : found;
}

}  // namespace

bool ConsoleDoor::claims(const http::Head& head) const {
  return console_file_for(head) != nullptr;
}

http::Handler ConsoleDoor::admit(const http::Request& request) {
  const http::Head& head = request.head;
  if ((head.method != "GET" && head.method != "HEAD") || head.has_body) {
    throw http::Problem(405, "the console's files can only be read")
        .with_field("Allow", "GET, HEAD");
  }
  return [file = console_file_for(head)](http::Exchange& exchange) {
    exchange.reply(200, file->type, file->text,
                   {{"Content-Security-Policy", std::string(console_policy)},
                    {"X-Frame-Options", "DENY"},
                    {"Referrer-Policy", "no-referrer"},
                    {"Cross-Origin-Opener-Policy", "same-origin"},
                    {"Cross-Origin-Resource-Policy", "same-origin"}});
  };
}

}  // namespace provost
