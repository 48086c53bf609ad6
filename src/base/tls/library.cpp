#include "base/tls/library.h"

#include <system_error>

#include <openssl/crypto.h>
#include <openssl/err.h>

#include "base/error.h"
#include "base/text.h"

namespace provost::tls {

void start_without_config() {
  // A thread may still be in OpenSSL while the program exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
}

std::string take_failure() {
  const char* detail = nullptr;
  int flags = 0;
  const unsigned long code = ERR_peek_error_data(&detail, &flags);
  std::string failure = "no reason was given";
  if (ERR_SYSTEM_ERROR(code)) {
    failure = std::generic_category().message(ERR_GET_REASON(code));
  } else if (const char* reason = ERR_reason_error_string(code)) {
    failure = reason;
    if ((flags & ERR_TXT_STRING) != 0 && *detail != '\0') {
      failure += " (" + abbreviate(printable(detail), 200) + ")";
    }
  }
  ERR_clear_error();
  return failure;
}

void require(bool succeeded, std::string_view action) {
  if (!succeeded) {
    throw Error("cannot " + std::string(action) + ": " + take_failure());
  }
}

}  // namespace provost::tls
