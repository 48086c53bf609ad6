// What a screen showed at one moment, and how two such pictures differ.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "contract/pointer.h"

namespace provost::desktop {

// Without its right and bottom edges.
struct Area {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  int width() const { return right - left; }
  int height() const { return bottom - top; }
  bool empty() const { return right <= left || bottom <= top; }
  bool contains(Point point) const;
  Area within(const Area& other) const;
  bool operator==(const Area&) const = default;
};

// Pictures share the rows that are alike, so copying one is cheap, and so is keeping many.
class Picture {
 public:
  Picture() = default;
  // Each pixel is four bytes: blue, green, red, and one that means nothing.
  Picture(int width, std::string_view pixels, const Picture& earlier);

  int width() const { return width_; }
  int height() const { return static_cast<int>(rows_.size()); }
  Area whole() const { return {0, 0, width(), height()}; }
  const std::string& row(int y) const { return *rows_[y]; }
  // The memory that it does not share with that one.
  std::size_t bytes_beyond(const Picture& other) const;

 private:
  int width_ = 0;
  std::vector<std::shared_ptr<const std::string>> rows_;
};

// The smallest area that has every pixel of `area` in which they differ.
Area difference(const Picture& one, const Picture& other, const Area& area);

// Whether they differ there by more than a caret that blinks.
bool looks_different(const Picture& one, const Picture& other, const Area& area);

// As that, and by more than the ring with which a control at this point shows that it has the
// focus.
bool shows_effect(const Picture& before, const Picture& after, const Area& area, Point point);

}  // namespace provost::desktop
