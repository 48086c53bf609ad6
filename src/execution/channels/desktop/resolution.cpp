#include "execution/channels/desktop/resolution.h"

#include <xcb/randr.h>

#include <span>

#include "base/error.h"
#include "execution/channels/desktop/scene.h"

namespace provost::desktop {
namespace {

xcb_randr_mode_t mode_of_size(XConnection& connection,
                              const xcb_randr_get_screen_resources_reply_t& resources,
                              std::uint16_t width, std::uint16_t height) {
  const std::span known(xcb_randr_get_screen_resources_modes(&resources), resources.num_modes);
  for (const xcb_randr_mode_info_t& mode : known) {
    if (mode.width == width && mode.height == height) {
      return mode.id;
    }
  }
  // Toolkits pace their drawing by the refresh rate, so it has a usual one.
  const std::string name = size_text({0, 0, width, height});
  const xcb_randr_mode_info_t mode{.width = width,
                                   .height = height,
                                   .dot_clock = 60U * width * height,
                                   .htotal = width,
                                   .vtotal = height,
                                   .name_len = static_cast<std::uint16_t>(name.size())};
  const auto made = connection.reply(
      xcb_randr_create_mode_reply,
      xcb_randr_create_mode(connection.get(), connection.root(), mode, mode.name_len, name.data()));
  return made ? made->mode : XCB_NONE;
}

}  // namespace

void set_resolution(XConnection& connection, int width, int height) {
  xcb_connection_t* x = connection.get();
  const std::string complaint = "cannot make the screen " + size_text({0, 0, width, height});
  const auto resources = connection.reply(xcb_randr_get_screen_resources_reply,
                                          xcb_randr_get_screen_resources(x, connection.root()));
  if (!resources || resources->num_crtcs == 0 || resources->num_outputs == 0) {
    throw Error(ErrorKind::unsupported, complaint + ": this Xvfb is older than 1.19");
  }
  const xcb_randr_crtc_t crtc = *xcb_randr_get_screen_resources_crtcs(resources.get());
  const xcb_randr_output_t output = *xcb_randr_get_screen_resources_outputs(resources.get());
  const auto across = static_cast<std::uint16_t>(width);
  const auto down = static_cast<std::uint16_t>(height);
  const xcb_randr_mode_t mode = mode_of_size(connection, *resources, across, down);
  if (mode == XCB_NONE) {
    throw Error(complaint);
  }
  const auto show = [&](xcb_randr_mode_t shown) {
    return xcb_randr_set_crtc_config(x, crtc, XCB_CURRENT_TIME, resources->config_timestamp, 0, 0,
                                     shown, XCB_RANDR_ROTATION_ROTATE_0, shown == XCB_NONE ? 0 : 1,
                                     &output);
  };
  const auto millimetres = [](int pixels) { return pixels * 254 / 960; };

  // The output must fit the screen at each step, and no program should see it switched off.
  xcb_grab_server(x);
  xcb_randr_add_output_mode(x, output, mode);
  xcb_discard_reply(x, show(XCB_NONE).sequence);
  xcb_randr_set_screen_size(x, connection.root(), across, down, millimetres(width),
                            millimetres(height));
  const auto shown = show(mode);
  xcb_ungrab_server(x);
  const auto result = connection.reply(xcb_randr_set_crtc_config_reply, shown);
  connection.sync();
  if (!result || result->status != XCB_RANDR_SET_CONFIG_SUCCESS) {
    throw Error(complaint);
  }
}

}  // namespace provost::desktop
