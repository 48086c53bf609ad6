#include "execution/channels/ssh/remote_command.h"

#include <libssh/callbacks.h>

#include <chrono>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "execution/channels/waiting.h"

namespace provost {
namespace {

// A background process may hold the output open long after the command has ended.
constexpr Duration silence_after_exit(500);

// Lets a session be served whatever the state of its channel.
class SessionEvents {
 public:
  explicit SessionEvents(ssh_session session) : session_(session), event_(ssh_event_new()) {
    ssh_event_add_session(event_, session_);
  }
  SessionEvents(const SessionEvents&) = delete;
  SessionEvents& operator=(const SessionEvents&) = delete;
  ~SessionEvents() {
    ssh_event_remove_session(event_, session_);
    ssh_event_free(event_);
  }

  // False once the connection is lost.
  bool serve_a_spell() const {
    return ssh_event_dopoll(event_, static_cast<int>(waiting_spell.count())) != SSH_ERROR &&
           (ssh_get_status(session_) & (SSH_CLOSED | SSH_CLOSED_ERROR)) == 0;
  }

 private:
  ssh_session session_;
  ssh_event event_;
};

class RemoteCommand {
 public:
  explicit RemoteCommand(SshConnection& connection)
      : connection_(connection), channel_(ssh_channel_new(connection.get())) {
    listen();
    if (!channel_ || ssh_set_channel_callbacks(channel_.get(), &callbacks_) != SSH_OK ||
        connection.complete([&] { return ssh_channel_open_session(channel_.get()); }) != SSH_OK) {
      throw Error("the server opens no session: " + connection.last_error());
    }
  }
  RemoteCommand(const RemoteCommand&) = delete;
  RemoteCommand& operator=(const RemoteCommand&) = delete;
  // The session may keep the channel for a while.
  ~RemoteCommand() { ssh_remove_channel_callbacks(channel_.get(), &callbacks_); }

  ChannelReply run(const std::string& line) {
    std::string trouble = "the server did not say how it ended";
    try {
      const int answer = connection_.complete(
          [&] { return ssh_channel_request_exec(channel_.get(), line.c_str()); });
      if (answer != SSH_OK && is_denied()) {
        return {Delivery::refused, "the server refused to start the command"};
      }
      if (answer != SSH_OK || !follow()) {
        trouble = "the connection was lost: " + connection_.last_error();
      }
    } catch (const std::exception& error) {
      trouble = error.what();
      if (!has_ended()) {
        ssh_channel_request_send_signal(channel_.get(), "TERM");
        ssh_blocking_flush(connection_.get(), static_cast<int>(waiting_spell.count()));
      }
    }
    return conclude(trouble);
  }

 private:
  static RemoteCommand& self(void* context) { return *static_cast<RemoteCommand*>(context); }

  void listen() {
    ssh_callbacks_init(&callbacks_);
    callbacks_.userdata = this;
    callbacks_.channel_data_function = [](ssh_session, ssh_channel, void* data, std::uint32_t size,
                                          int is_error, void* context) {
      self(context).take({static_cast<const char*>(data), size}, is_error != 0);
      return static_cast<int>(size);
    };
    callbacks_.channel_exit_status_function = [](ssh_session, ssh_channel, int code,
                                                 void* context) {
      self(context).reply_.exit_code = code;
      self(context).last_heard_ = std::chrono::steady_clock::now();
    };
    callbacks_.channel_exit_signal_function = [](ssh_session, ssh_channel, const char* signal, int,
                                                 const char*, const char*, void* context) {
      self(context).signal_ = signal;
      self(context).last_heard_ = std::chrono::steady_clock::now();
    };
    callbacks_.channel_eof_function = [](ssh_session, ssh_channel, void* context) {
      self(context).has_all_output_ = true;
    };
    callbacks_.channel_close_function = [](ssh_session, ssh_channel, void* context) {
      self(context).has_all_output_ = true;
      self(context).is_closed_ = true;
    };
  }

  // Output beyond the limit is dropped, so that the command can go on to its end.
  void take(std::string_view bytes, bool is_error) {
    std::string& stream = is_error ? reply_.errors : reply_.output;
    const std::size_t room = largest_channel_output - stream.size();
    stream += bytes.substr(0, room);
    reply_.is_cut = reply_.is_cut || bytes.size() > room;
    last_heard_ = std::chrono::steady_clock::now();
  }

  bool has_ended() const { return reply_.exit_code || signal_; }

  bool is_denied() const {
    return !has_ended() && ssh_get_error_code(connection_.get()) == SSH_REQUEST_DENIED &&
           connection_.last_error() == "Channel request exec failed";
  }

  bool is_over() const {
    return is_closed_ || (has_ended() && (has_all_output_ || std::chrono::steady_clock::now() >
                                                                 last_heard_ + silence_after_exit));
  }

  // False if the connection was lost.
  bool follow() {
    if (!is_closed_) {
      ssh_channel_send_eof(channel_.get());
    }
    const SessionEvents events(connection_.get());
    while (!is_over()) {
      give_up_if_due(connection_.errand());
      if (!events.serve_a_spell()) {
        return false;
      }
    }
    return true;
  }

  ChannelReply conclude(const std::string& trouble) {
    reply_.is_cut = reply_.is_cut || (has_ended() && !has_all_output_);
    const Errand& errand = connection_.errand();
    if (reply_.is_cut || !has_ended()) {
      reply_.output = errand.masked_beginning(reply_.output);
      reply_.errors = errand.masked_beginning(reply_.errors);
    }
    if (signal_) {
      reply_.delivery = Delivery::failed;
      reply_.problem =
          "the command was ended by the signal " + in_backticks(errand.masked(*signal_), 20);
    } else if (!reply_.exit_code) {
      reply_.delivery = Delivery::unknown;
      reply_.problem = "the command was sent, and may still be running: " + printable(trouble);
    } else if (*reply_.exit_code == 0) {
      reply_.delivery = Delivery::succeeded;
    } else {
      reply_.delivery = Delivery::failed;
      reply_.problem = "the command exited with " + std::to_string(*reply_.exit_code);
    }
    return std::move(reply_);
  }

  SshConnection& connection_;
  ChannelReply reply_;
  std::optional<std::string> signal_;
  bool has_all_output_ = false;
  bool is_closed_ = false;
  std::chrono::steady_clock::time_point last_heard_;
  ssh_channel_callbacks_struct callbacks_{};
  std::unique_ptr<ssh_channel_struct, LibsshFree> channel_;
};

}  // namespace

ChannelReply run_remote_command(SshConnection& connection, const std::string& command_line) {
  RemoteCommand command(connection);
  give_up_if_due(connection.errand());
  return command.run(command_line);
}

}  // namespace provost
