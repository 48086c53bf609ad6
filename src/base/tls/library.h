// What all users of OpenSSL below the gateway share.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace provost::tls {

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};

// As in Handle<SSL, SSL_free>.
template <class Object, auto Free>
using Handle = std::unique_ptr<Object, Freer<Free>>;

// For a static program, before it first uses OpenSSL: openssl.cnf may name modules, which it cannot
// load. Safe to repeat.
void start_without_config();

// Why this thread's last call failed. Empties its queue of errors.
std::string take_failure();

// Throws "cannot ACTION: REASON" unless `succeeded`.
void require(bool succeeded, std::string_view action);

}  // namespace provost::tls
