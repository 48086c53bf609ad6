#include "execution/channels/desktop/scene.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include <fmt/format.h>

#include "base/text.h"

namespace provost::desktop {
namespace {

std::optional<WindowId> id_in(std::string_view name) {
  if (!name.starts_with("0x")) {
    return std::nullopt;
  }
  WindowId id = 0;
  const auto [end, failure] = std::from_chars(name.begin() + 2, name.end(), id, 16);
  return failure == std::errc{} && end == name.end() ? std::optional(id) : std::nullopt;
}

void add_changes(const Window& before, const Window& after, std::vector<std::string>& changes) {
  const std::string name = name_of_window(&after);
  if (before.title != after.title) {
    changes.push_back("retitled: " + name);
  }
  if (before.is_shown != after.is_shown) {
    changes.push_back((after.is_shown ? "restored: " : "minimised: ") + name);
  } else if (before.area != after.area && after.is_shown) {
    changes.push_back(fmt::format("now {} at {},{}: {}", size_text(after.area), after.area.left,
                                  after.area.top, name));
  }
}

}  // namespace

const Window* Scene::find(WindowId id) const {
  const auto found = std::ranges::find(windows, id, &Window::id);
  return found == windows.end() ? nullptr : &*found;
}

const Window* Scene::topmost_at(Point point) const {
  const auto found = std::ranges::find_if(windows, [&](const Window& window) {
    return window.is_shown && window.area.contains(point);
  });
  return found == windows.end() ? nullptr : &*found;
}

std::vector<const Window*> Scene::matching(std::string_view name) const {
  const std::optional<WindowId> id = id_in(name);
  const std::string part = lower_case(name);
  std::vector<const Window*> found;
  for (const Window& window : windows) {
    if (id ? window.id == *id : lower_case(window.title).find(part) != std::string::npos) {
      found.push_back(&window);
    }
  }
  return found;
}

const Window* Scene::blocker_of(const Window& window) const {
  for (const Window& dialog : windows) {
    if (!dialog.is_modal || !dialog.is_shown || dialog.id == window.id) {
      continue;
    }
    const Window* parent = find(dialog.parent);
    // One that names no window blocks its whole program, but for other dialogs.
    if (parent == nullptr && dialog.owner == window.owner && window.parent == 0 &&
        !window.is_modal) {
      return &dialog;
    }
    // Programs can make a ring of parents.
    for (int depth = 0; parent != nullptr && depth < 16; ++depth) {
      if (parent->id == window.id) {
        return &dialog;
      }
      parent = find(parent->parent);
    }
  }
  return nullptr;
}

std::string id_text(WindowId id) {
  return fmt::format("{:#x}", id);
}

std::string size_text(const Area& area) {
  return fmt::format("{}x{}", area.width(), area.height());
}

std::string name_of_window(const Window* window) {
  if (window == nullptr) {
    return "no window";
  }
  std::string title;
  for (const char letter : abbreviate(window->title, 100)) {
    if (letter == '"' || letter == '\\') {
      title += '\\';
    }
    title += letter;
  }
  const std::string_view kind = window->parent != 0 ? "dialog" : "window";
  return fmt::format("{} {} \"{}\"", window->is_modal ? "modal dialog" : kind, id_text(window->id),
                     printable(title));
}

std::vector<std::string> changes_between(const Scene& before, const Scene& after) {
  std::vector<std::string> changes;
  if (before.generation != after.generation) {
    changes.emplace_back(restart_in_words);
  }
  if (before.screen != after.screen) {
    changes.push_back("the screen is now " + size_text(after.screen));
  }
  for (const Window& window : before.windows) {
    if (after.find(window.id) == nullptr) {
      changes.push_back("closed: " + name_of_window(&window));
    }
  }
  for (const Window& window : after.windows) {
    if (const Window* earlier = before.find(window.id)) {
      add_changes(*earlier, window, changes);
    } else {
      changes.push_back("opened: " + name_of_window(&window));
    }
  }
  if (before.focus != after.focus) {
    changes.push_back("focused: " + name_of_window(after.find(after.focus)));
  }
  if (before.is_keyboard_grabbed != after.is_keyboard_grabbed) {
    changes.emplace_back(after.is_keyboard_grabbed ? "a menu or a program has taken the keyboard"
                                                   : "the keyboard is free again");
  }
  return changes;
}

}  // namespace provost::desktop
