#include "execution/channels/desktop/png_file.h"

#include <png.h>

#include <csetjmp>

#include "base/error.h"

namespace provost::desktop {
namespace {

void append_to_file(png_structp writer, png_bytep bytes, std::size_t size) {
  static_cast<std::string*>(png_get_io_ptr(writer))->append(reinterpret_cast<char*>(bytes), size);
}

// The library reports a failure by a jump out of this, so nothing in it may have a destructor.
[[gnu::noinline]] void write_rows(png_structp writer, png_infop header, const Picture& picture) {
  png_set_IHDR(writer, header, picture.width(), picture.height(), 8, PNG_COLOR_TYPE_RGB,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  // A screen has flat colours, for which more effort gains little.
  png_set_compression_level(writer, 2);
  png_set_filter(writer, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
  png_write_info(writer, header);
  png_set_filler(writer, 0, PNG_FILLER_AFTER);
  png_set_bgr(writer);
  for (int y = 0; y < picture.height(); ++y) {
    png_write_row(writer, reinterpret_cast<png_const_bytep>(picture.row(y).data()));
  }
  png_write_end(writer, nullptr);
}

bool write_png(png_structp writer, png_infop header, const Picture& picture) {
  if (setjmp(png_jmpbuf(writer)) != 0) {
    return false;
  }
  write_rows(writer, header, picture);
  return true;
}

}  // namespace

std::string png_of(const Picture& picture) {
  std::string file;
  png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop header = png_create_info_struct(writer);
  png_set_write_fn(writer, &file, append_to_file, [](png_structp) {});
  const bool is_written = header != nullptr && write_png(writer, header, picture);
  png_destroy_write_struct(&writer, &header);
  if (!is_written) {
    throw Error("cannot encode the screenshot");
  }
  return file;
}

}  // namespace provost::desktop
