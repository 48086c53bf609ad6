#include "execution/providers/local/helper_sandbox.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/codec.h"
#include "base/files.h"
#include "base/frame.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "execution/providers/local/start_failure.h"
#include "execution/providers/local/system_planner.h"

namespace provost {
namespace {

constexpr std::size_t longest_answer = 64 * mebibyte;

Descriptor make_memory_file() {
  return Descriptor(check_call(memfd_create("helper", MFD_CLOEXEC), "hold a helper's output"));
}

class Helper {
 public:
  explicit Helper(LocalHost& host) : launched_(host.launcher.launch(LaunchKind::sandbox)) {
    host.ids.apply_to(launched_.process.pid(), IdScope::all_users);
  }

  // Nothing if that part went well.
  std::optional<GuestFailure> carry_out(const std::string& plan, Layout& layout,
                                        const Wakeup* stop = nullptr) {
    const std::vector<Descriptor> descriptors = layout.take_descriptors();
    std::vector<int> numbers;
    for (const Descriptor& descriptor : descriptors) {
      numbers.push_back(descriptor.get());
    }
    send_with_descriptors(launched_.socket.get(), encode_frame(GuestFrame::set_up, plan), numbers);
    std::optional<Frame> frame;
    while (!frame && is_heard_before(stop) && decoder_.feed_from(launched_.socket.get())) {
      frame = decoder_.next();
    }
    if (!frame) {
      return GuestFailure{"its sandbox was killed"};
    }
    if (frame->type_as<GuestFrame>() == GuestFrame::ready) {
      return std::nullopt;
    }
    return from_json_text<GuestFailure>(frame->payload, "a helper's failure");
  }

  void end() const { launched_.process.kill_and_wait(); }

 private:
  bool is_heard_before(const Wakeup* stop) const {
    if (stop == nullptr) {
      return true;
    }
    std::array<pollfd, 2> watched{{{launched_.socket.get(), POLLIN}, {stop->descriptor(), POLLIN}}};
    check_call(retry_interrupted([&] { return poll(watched.data(), watched.size(), -1); }),
               "wait for a helper");
    return watched[0].revents != 0;
  }

  Launched launched_;
  FrameDecoder decoder_;
};

Helper start_helper(LocalHost& host, Layout& layout) {
  std::optional<GuestFailure> failure;
  try {
    Helper helper(host);
    failure =
        helper.carry_out(to_json_text(plan_helper_system(host, layout), Emit::set_only), layout);
    if (!failure) {
      return helper;
    }
  } catch (const SystemError& error) {
    failure = {error.what(), error.code()};
  }
  throw StartFailure(failure->message, failure->error_number,
                     HostRestrictions::read(host.options.guest_program));
}

}  // namespace

std::string run_helper(LocalHost& host, const HelperJob& job) {
  Layout layout(host.ids, read_mount_table());
  Helper helper = start_helper(host, layout);
  for (const HelperFolder& folder : job.folders) {
    layout.add({PlacementKind::host_path, folder.target, folder.source, "", folder.writable},
               folder.owner);
  }
  if (job.lay_out) {
    job.lay_out(layout);
  }
  const Descriptor output = make_memory_file();
  const Descriptor errors = make_memory_file();
  WorkspacePlan plan{.placements = layout.take_placements()};
  plan.helper =
      HelperPlan{.argv = job.arguments,
                 .streams = job.input_file < 0 ? layout.add_content(job.input)
                                               : layout.add_descriptor(duplicate(job.input_file))};
  plan.helper->argv.insert(plan.helper->argv.begin(), private_path("collector"));
  layout.add_descriptor(duplicate(output.get()));
  layout.add_descriptor(duplicate(errors.get()));

  const auto failure = helper.carry_out(to_json_text(plan, Emit::set_only), layout, job.stop);
  helper.end();
  if (failure) {
    std::string said(trim(read_at(errors.get(), 0, 2 * kibibyte)));
    if (constexpr std::string_view prefix = "provostd: "; said.starts_with(prefix)) {
      said.erase(0, prefix.size());
    }
    if (said.empty()) {
      throw Error("`provostd " + job.arguments.at(0) + "` failed: " + printable(failure->message));
    }
    throw Error(failure->error_number == helper_refusal ? ErrorKind::invalid : ErrorKind::internal,
                printable(said));
  }
  lseek(output.get(), 0, SEEK_SET);
  return read_to_end(output.get(), longest_answer, "a helper's answer");
}

void make_helper_folder(const LocalHost& host, const std::string& path) {
  make_folders(path);
  check_call(chown(path.c_str(), host.ids.host_uid(), host.ids.host_gid()), "hand over", path);
}

void remove_sandbox_files(LocalHost& host, const std::string& path) {
  try {
    remove_tree(path);
  } catch (const SystemError& error) {
    const bool is_denied = error.code() == EACCES || error.code() == EPERM;
    if (!is_denied || host.ids.has_range() || !host.ids.has_many_ids()) {
      throw;
    }
    run_helper(host,
               {.arguments = {"empty-folder", "/files"}, .folders = {{path, "/files", true}}});
    remove_tree(path);
  }
}

}  // namespace provost
