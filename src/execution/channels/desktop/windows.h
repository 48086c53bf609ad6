// Reads a display's windows, and asks its window manager to change them.
#pragma once

#include "execution/channels/desktop/scene.h"
#include "execution/channels/desktop/x_connection.h"

namespace provost::desktop {

Scene read_scene(XConnection& connection);

// The child of the root that the pointer would meet there: a frame, a menu, or none.
WindowId surface_at(XConnection& connection, Point point);
// The window that this surface is the frame of. For a menu, the topmost window of its program.
const Window* window_of_surface(XConnection& connection, const Scene& scene, WindowId surface);
// The surface that keys would go to.
WindowId focused_surface(XConnection& connection);
bool is_keyboard_grabbed(XConnection& connection);
Point pointer_position(XConnection& connection);

void ask_to_focus(XConnection& connection, WindowId window);
void ask_to_close(XConnection& connection, WindowId window);

bool has_window_manager(XConnection& connection);
// Whether it is there and answers. With several workspaces, a turn of the wheel
// could hide every window, so it is asked for one.
bool window_manager_answers(XConnection& connection);

}  // namespace provost::desktop
