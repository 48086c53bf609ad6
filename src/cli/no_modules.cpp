// OpenSSL refers to three functions that load shared libraries, which a static program cannot rely
// on. The CLI resolves names itself and loads no module, so the linker puts these in their place.

#include <netdb.h>

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap prescribes these names.
extern "C" {

void* __wrap_dlopen(const char* /*file*/, int /*flags*/) {
  return nullptr;
}

int __wrap_getaddrinfo(const char* /*name*/, const char* /*service*/, const addrinfo* /*hints*/,
                       addrinfo** /*found*/) {
  return EAI_FAIL;
}

hostent* __wrap_gethostbyname(const char* /*name*/) {
  return nullptr;
}
}
// NOLINTEND(readability-identifier-naming)
