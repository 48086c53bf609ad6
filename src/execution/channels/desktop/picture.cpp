#include "execution/channels/desktop/picture.h"

#include <algorithm>
#include <cstring>

namespace provost::desktop {
namespace {

constexpr std::size_t pixel_size = 4;

bool pixel_differs(const char* one, const char* other, int x) {
  return std::memcmp(one + (x * pixel_size), other + (x * pixel_size), 3) != 0;
}

// Widens `found` by the pixels of one row. Only those outside it need a look.
void add_row_difference(const char* one, const char* other, const Area& area, int y, Area& found) {
  int left = area.left;
  while (left < area.right && !pixel_differs(one, other, left)) {
    ++left;
  }
  if (left == area.right) {
    return;
  }
  if (found.empty()) {
    found = {left, y, left + 1, y};
  }
  int right = area.right;
  while (right > found.right && !pixel_differs(one, other, right - 1)) {
    --right;
  }
  found = {std::min(left, found.left), found.top, right, y + 1};
}

bool differs_throughout(const Picture& one, const Picture& other, const Area& area) {
  for (int y = area.top; y < area.bottom; ++y) {
    for (int x = area.left; x < area.right; ++x) {
      if (!pixel_differs(one.row(y).data(), other.row(y).data(), x)) {
        return false;
      }
    }
  }
  return true;
}

// A thin upright line, or the upright block of a terminal.
bool is_caret(const Picture& one, const Picture& other, const Area& changed) {
  if (changed.height() > 48 || changed.width() > 16 || changed.height() * 2 < changed.width() * 3) {
    return false;
  }
  return changed.width() <= 2 || differs_throughout(one, other, changed);
}

}  // namespace

bool Area::contains(Point point) const {
  return point.x >= left && point.x < right && point.y >= top && point.y < bottom;
}

Area Area::within(const Area& other) const {
  return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
          std::min(bottom, other.bottom)};
}

Picture::Picture(int width, std::string_view pixels, const Picture& earlier) : width_(width) {
  const std::size_t row_size = width * pixel_size;
  for (std::size_t y = 0; (y + 1) * row_size <= pixels.size(); ++y) {
    const std::string_view bytes = pixels.substr(y * row_size, row_size);
    if (y < earlier.rows_.size() && *earlier.rows_[y] == bytes) {
      rows_.push_back(earlier.rows_[y]);
    } else if (y > 0 && *rows_.back() == bytes) {
      rows_.push_back(rows_.back());
    } else {
      rows_.push_back(std::make_shared<const std::string>(bytes));
    }
  }
}

std::size_t Picture::bytes_beyond(const Picture& other) const {
  std::size_t bytes = 0;
  for (std::size_t y = 0; y < rows_.size(); ++y) {
    const bool is_shared = (y < other.rows_.size() && rows_[y] == other.rows_[y]) ||
                           (y > 0 && rows_[y] == rows_[y - 1]);
    bytes += is_shared ? 0 : rows_[y]->size();
  }
  return bytes;
}

Area difference(const Picture& one, const Picture& other, const Area& area) {
  if (one.whole() != other.whole()) {
    return area;
  }
  const Area shown = area.within(one.whole());
  Area found;
  for (int y = shown.top; y < shown.bottom && !shown.empty(); ++y) {
    const char* first = one.row(y).data();
    const char* second = other.row(y).data();
    const std::size_t start = shown.left * pixel_size;
    if (first != second &&
        std::memcmp(first + start, second + start, shown.width() * pixel_size) != 0) {
      add_row_difference(first, second, shown, y, found);
    }
  }
  return found;
}

bool looks_different(const Picture& one, const Picture& other, const Area& area) {
  if (one.whole() != other.whole()) {
    return true;
  }
  const Area changed = difference(one, other, area);
  return !changed.empty() && !is_caret(one, other, changed);
}

bool shows_effect(const Picture& before, const Picture& after, const Area& area, Point point) {
  if (!looks_different(before, after, area)) {
    return false;
  }
  constexpr int ring = 6;
  const Area changed = difference(before, after, area);
  const Area inside{changed.left + ring, changed.top + ring, changed.right - ring,
                    changed.bottom - ring};
  return !changed.contains(point) || changed.height() > 80 || inside.empty() ||
         looks_different(before, after, inside);
}

}  // namespace provost::desktop
