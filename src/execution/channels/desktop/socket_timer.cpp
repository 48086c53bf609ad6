#include "execution/channels/desktop/socket_timer.h"

#include <sys/socket.h>

#include <csignal>

#include "base/error.h"

namespace provost::desktop {
namespace {

void shut_socket_down(int /*signal*/, siginfo_t* details, void* /*context*/) {
  const int earlier = errno;
  if (details->si_code == SI_TIMER) {
    ::shutdown(details->si_value.sival_int, SHUT_RDWR);
  }
  errno = earlier;
}

}  // namespace

SocketTimer::SocketTimer(int socket) {
  struct sigaction action{};
  action.sa_sigaction = shut_socket_down;
  action.sa_flags = SA_SIGINFO;
  check_call(::sigaction(SIGRTMIN, &action, nullptr), "handle a timer's signal");
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGRTMIN);
  ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGRTMIN;
  event.sigev_value.sival_int = socket;
  check_call(::timer_create(CLOCK_MONOTONIC, &event, &timer_), "make a timer");
}

void SocketTimer::set(Duration wait) const {
  itimerspec time{};
  time.it_value = {wait.count() / 1000, wait.count() % 1000 * 1'000'000};
  ::timer_settime(timer_, 0, &time, nullptr);
}

}  // namespace provost::desktop
