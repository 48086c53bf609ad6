// The steps that use the mouse, the keyboard and the fields of a page.
#include <unistd.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/network_rule.h"
#include "execution/channels/browser/step.h"

namespace provost::browser {
namespace {

// A longer text arrives as a paste would, and so does one that Enter or Tab would break up.
constexpr std::size_t longest_text_by_keys = 200;
constexpr int moves_of_a_drag = 5;
constexpr Duration longest_wait_for_chooser{2000};
constexpr std::size_t most_kept_uploads = 16;

bool is_bound_to(const TypedSecret& secret, const std::string& origin) {
  if (!origin.starts_with("https://") && !(secret.plain_http && origin.starts_with("http://"))) {
    return false;
  }
  const http::HostPort address = http::parse_web_url(origin).address;
  const std::optional<Host> host = Host::parse(address.host);
  return host && std::ranges::any_of(secret.hosts, [&](const std::string& rule) {
           return NetworkRule(rule, DefaultPorts::any).matches(*host, address.port);
         });
}

// In UTF-16 code units.
std::int64_t length_in_page(std::string_view text) {
  const auto count = [&](int mask, int bits) {
    return std::ranges::count_if(text, [&](char byte) { return (byte & mask) == bits; });
  };
  return std::ssize(text) - count(0xc0, 0x80) + count(0xf8, 0xf0);
}

// A page reads a file only when it sends it, so the latest ones stay.
std::string new_upload_folder(const std::string& parent) {
  make_folders(parent);
  std::vector<FolderEntry> earlier = list_folder(open_folder(parent).get());
  std::ranges::sort(earlier, std::greater(), &FolderEntry::name);
  for (std::size_t index = most_kept_uploads; index < earlier.size(); ++index) {
    remove_tree(path_below(parent, earlier[index].name));
  }
  return path_below(parent, new_id("upload"));
}

}  // namespace

Step::InputEvent Step::mouse_event(std::string_view type, Spot spot, int count) const {
  constexpr std::array button_bits{1, 4, 2, 8, 16};
  const MouseButton button = action_.pointer.button;
  const bool is_down = count > 0 && type != "mouseReleased";
  return {"Input.dispatchMouseEvent",
          {{"type", type},
           {"x", spot.x},
           {"y", spot.y},
           {"button", count > 0 ? name_of(button) : "none"},
           {"buttons", is_down ? button_bits.at(static_cast<std::size_t>(button)) : 0},
           {"clickCount", type == "mouseMoved" ? 0 : count},
           {"modifiers", modifier_bits(action_.pointer.modifiers)}}};
}

void Step::click_at(Spot spot) {
  InputEvents events{mouse_event("mouseMoved", spot)};
  for (int count = 1; std::cmp_less_equal(count, action_.pointer.clicks.value_or(1)); ++count) {
    events.push_back(mouse_event("mousePressed", spot, count));
    events.push_back(mouse_event("mouseReleased", spot, count));
  }
  send_guarded(std::move(events));
}

void Step::drag() {
  Spot from = choose_and_aim(true);
  std::vector<Spot> path;
  for (const Point point : action_.pointer.path) {
    path.push_back(aim_at_point(point));
    report_.grounding = Grounding::visual;
    report_.reason = action_.reason;
  }
  if (!action_.to_ref.empty()) {
    const FoundElement goal = find_one({.ref = action_.to_ref}, 1);
    const Spot to = aim(goal, 1, false);
    from = action_.pointer.at ? from : aim(*element_, 0, true);
    path.push_back(aim(goal, 1, false));
    if (path.back().x != to.x || path.back().y != to.y) {
      throw Obstacle("invisible", "it and its goal do not fit in the viewport together");
    }
  }
  send_guarded({mouse_event("mouseMoved", from), mouse_event("mousePressed", from, 1)});
  view_->call(*element_->document, "quiet");
  check_guards();
  // Pages take a drag for one only after several moves, each in a frame of its own.
  const int moves = path.size() == 1 ? moves_of_a_drag : 1;
  for (const Spot to : report_.refused ? std::vector<Spot>() : path) {
    for (int move = 1; move <= moves; ++move) {
      const double part = static_cast<double>(move) / moves;
      const Spot between{from.x + ((to.x - from.x) * part), from.y + ((to.y - from.y) * part)};
      send_input({mouse_event("mouseMoved", between, 1)});
    }
    from = to;
  }
  send_input({mouse_event("mouseMoved", from, 1)});
  send_input({mouse_event("mouseReleased", from, 1)});
}

void Step::scroll() {
  const Pointer& pointer = action_.pointer;
  if (pointer.dx == 0 && pointer.dy == 0) {
    choose_element();
    act();
    view_->call(*element_->document, "show");
  } else {
    Spot spot{browser_.viewport().width / 2.0, browser_.viewport().height / 2.0};
    if (pointer.at || !action_.element.empty()) {
      spot = choose_and_aim(false);
    } else {
      look_before();
    }
    InputEvent wheel = mouse_event("mouseWheel", spot);
    wheel.params["deltaX"] = pointer.dx;
    wheel.params["deltaY"] = pointer.dy;
    // The wheel finds its place in what was last drawn.
    view_->call(*view_->documents().front(), "drawn");
    send_input({std::move(wheel)});
  }
  view_->call(*view_->documents().front(), "drawn");
}

void Step::press() {
  InputEvents events;
  for (json::object& event : events_for_chord(action_.key)) {
    events.push_back({"Input.dispatchKeyEvent", std::move(event)});
  }
  if (action_.element.empty()) {
    choose_element();
  } else {
    choose_and_aim(true);
    act();
    view_->call(*element_->document, "focus");
  }
  send_guarded(std::move(events));
}

void Step::type_text() {
  if (action_.element.empty()) {
    choose_element();
  } else {
    choose_and_aim(true);
  }
  PageDocument& document = *element_->document;
  const json::value field = view_->call(document, "field");
  const std::string text = action_.text.value_or("");
  InputEvents events;
  const auto add_keys = [&](KeyEvents keys) {
    for (json::object& key : keys) {
      events.push_back({"Input.dispatchKeyEvent", std::move(key)});
    }
  };
  if (!action_.secret.empty()) {
    type_secret(flag_in(field, "takes_secret"));
  } else if (text_in(field, "takes") == "value") {
    view_->call(document, "set_value", {text, true});
    act();
    view_->call(document, "focus");
    view_->call(document, "set_value", {text, false});
  } else {
    act();
    view_->call(document, "focus");
    view_->call(document, "place_caret", json::array(1, action_.append));
    const auto is_control = [](char byte) { return static_cast<unsigned char>(byte) < ' '; };
    if (text.size() > longest_text_by_keys || std::ranges::any_of(text, is_control)) {
      events.push_back({"Input.insertText", {{"text", text}}});
    } else {
      add_keys(text.empty() && !action_.append ? events_for_chord("Delete")
                                               : events_for_text(text));
    }
  }
  if (const std::int64_t most = integer_in(field, "most");
      most > 0 && length_in_page(text) > most) {
    notes_.push_back("the field keeps only " + count_of(most, "character"));
  }
  // No line shows how a hidden value has changed.
  report_.changed = !element_->facts.value && (!text.empty() || !action_.secret.empty());
  if (action_.submit) {
    add_keys(events_for_chord("Enter"));
  }
  if (!events.empty()) {
    send_guarded(std::move(events));
  }
}

void Step::type_secret(bool takes_secret) {
  PageDocument& document = *element_->document;
  const std::vector<TypedSecret>& secrets = visit_.request.secrets;
  const auto secret = std::ranges::find(secrets, action_.secret, &TypedSecret::name);
  if (secret == secrets.end()) {
    throw Obstacle("not_found",
                   "the environment was not given the secret " + in_quotes(action_.secret));
  }
  if (!is_bound_to(*secret, document.origin)) {
    throw Obstacle("wrong_origin",
                   fmt::format("it is on {}, and the secret {} is only for {}{}",
                               in_quotes(document.origin), secret->name, join(secret->hosts, ", "),
                               secret->plain_http ? "" : " over https"));
  }
  if (!takes_secret) {
    throw Obstacle("unsuitable", "a secret goes only into a text, email or password input");
  }
  if (secret->is_exposed && visit_.memory.has_had_client) {
    throw Obstacle("forbidden",
                   "a secret's real value is not typed into a browser that has had a CDP client, "
                   "whose scripts could read it; use a new environment");
  }
  visit_.memory.has_typed_exposed_secret |= secret->is_exposed;
  visit_.memory.masks.add_secret(secret->text);
  act();
  view_->call(document, "focus");
  view_->call(document, "place_caret", json::array(1, action_.append));
  view_->call(document, "insert_secret", {secret->text, document.origin, action_.append});
}

void Step::select() {
  choose_and_aim(true);
  const json::array values(action_.values.begin(), action_.values.end());
  view_->call(*element_->document, "select", {values, true});
  act();
  view_->call(*element_->document, "select", {values, false});
}

json::array Step::files_to_upload() {
  if (!action_.paths.empty() && visit_.memory.has_profile) {
    throw Obstacle("forbidden", "a browser with a profile uploads no `paths`; use `files`");
  }
  json::array paths;
  for (const std::string& path : action_.paths) {
    const std::optional<std::string> real = real_path(path);
    const std::optional<struct stat> status = real ? status_of(*real) : std::nullopt;
    if (!status || !S_ISREG(status->st_mode) || ::access(real->c_str(), R_OK) != 0) {
      throw Obstacle("not_found", "the environment has no readable file " + in_quotes(path));
    }
    // Chromium would read its own memory there.
    if (is_within(*real, "/proc") || is_within(*real, browser_.folder())) {
      throw Obstacle("forbidden", in_quotes(path) + " is not a file to upload");
    }
    paths.emplace_back(*real);
  }
  const std::string folder = new_upload_folder(browser_.folder() + "/uploads");
  for (const UploadedFile& file : action_.files) {
    const std::string path = fmt::format("{}/{}/{}", folder, paths.size(), file.name);
    make_folders(parent_of(path));
    write_file(path, file.content);
    paths.emplace_back(path);
  }
  return paths;
}

void Step::upload() {
  const json::array paths = files_to_upload();
  json::object params;
  params["files"] = paths;
  std::string session;
  if (action_.element.empty()) {
    look_before();
  } else {
    choose_element();
  }
  if (element_ && element_->is_file_input) {
    view_->call(*element_->document, "takes_files", json::array(1, paths.size()));
    params["objectId"] = view_->chosen_object(*element_->document);
    session = element_->document->session;
  } else {
    if (element_) {
      click_at(aim(*element_, 0, true));
      browser_.cdp().wait(browser_.within_time(longest_wait_for_chooser),
                          [&] { return tab().chooser || tab().dialog; });
    }
    if (!tab().chooser || tab().chooser->node == 0) {
      throw Obstacle("not_found", "no file chooser is open; name the file input or its button");
    }
    if (paths.size() > 1 && !tab().chooser->takes_several) {
      throw Obstacle("unsuitable", "the file chooser takes one file");
    }
    params["backendNodeId"] = tab().chooser->node;
    session = tab().chooser->session;
  }
  act();
  tab().chooser.reset();
  const CdpReply reply = browser_.await(
      tab(), browser_.cdp().ask("DOM.setFileInputFiles", std::move(params), session));
  if (reply.failed()) {
    throw Error("Chromium did not take the files: " + reply.complaint());
  }
  report_.changed = true;
}

}  // namespace provost::browser
