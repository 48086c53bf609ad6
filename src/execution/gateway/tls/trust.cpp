#include "execution/gateway/tls/trust.h"

#include <array>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/encoding.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::array system_bundles{"/etc/ssl/certs/ca-certificates.crt",
                                    "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"};

std::string read_all(const std::vector<std::string>& files) {
  std::string text;
  for (const std::string& file : files) {
    text.append(without_bom(read_file(file))).append("\n");
  }
  return text;
}

std::string system_roots() {
  for (const char* bundle : system_bundles) {
    if (std::optional<std::string> text = read_file_if_present(bundle)) {
      return std::move(*text) + "\n";
    }
  }
  return "";
}

// In DER. Whatever else the text holds, such as a private key, is left out.
std::vector<std::string> certificates_in(std::string_view pem) {
  std::vector<std::string> certificates;
  const Owned<BIO> bio = bio_of(pem);
  unsigned char* bytes = nullptr;
  long size = 0;
  while (PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509, bio.get(), nullptr, nullptr)) {
    certificates.emplace_back(reinterpret_cast<const char*>(bytes), size);
    OPENSSL_free(bytes);
  }
  ERR_clear_error();
  return certificates;
}

std::string as_pem(const std::vector<std::string>& certificates) {
  constexpr std::size_t line = 64;
  std::string pem;
  for (const std::string& certificate : certificates) {
    const std::string text = to_base64(certificate);
    pem += "-----BEGIN CERTIFICATE-----\n";
    for (std::size_t at = 0; at < text.size(); at += line) {
      pem.append(text, at, line).append("\n");
    }
    pem += "-----END CERTIFICATE-----\n";
  }
  return pem;
}

// Chromium reads no bundle.
std::string as_chromium_policy(const std::vector<std::string>& certificates) {
  std::vector<std::string> quoted;
  quoted.reserve(certificates.size());
  for (const std::string& certificate : certificates) {
    quoted.push_back('"' + to_base64(certificate) + '"');
  }
  return R"({"CACertificates": [)" + join(quoted, ", ") + "]}\n";
}

// JKS, which every Java reads, and without a password. Its checksum is SHA-1 over the usual
// password in UTF-16, a fixed phrase and the content.
std::string as_java_key_store(const std::vector<std::string>& certificates) {
  std::string store;
  const auto add_number = [&](std::uint64_t number, int size) {
    while (size-- > 0) {
      store += static_cast<char>(number >> (8 * size));
    }
  };
  const auto add_bytes = [&](const std::string& bytes, int size_of_length) {
    add_number(bytes.size(), size_of_length);
    store += bytes;
  };
  constexpr int version = 2;
  constexpr int trusted_certificate = 2;
  add_number(0xfeedfeed, 4);
  add_number(version, 4);
  add_number(certificates.size(), 4);
  for (int number = 0; const std::string& certificate : certificates) {
    add_number(trusted_certificate, 4);
    add_bytes("root-" + std::to_string(++number), 2);
    add_number(0, 8);  // the time of its entry
    add_bytes("X.509", 2);
    add_bytes(certificate, 4);
  }
  std::string summed;
  for (const char letter : std::string_view("changeit")) {
    summed.append(1, '\0').append(1, letter);
  }
  summed.append("Mighty Aphrodite").append(store);
  std::string sum(SHA_DIGEST_LENGTH, '\0');
  check_openssl(EVP_Digest(summed.data(), summed.size(), writable_bytes(sum), nullptr, EVP_sha1(),
                           nullptr) == 1,
                "make Java's key store");
  return store + sum;
}

std::shared_ptr<SSL_CTX> new_upstream(const std::string& extra_roots) {
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()));
  check_openssl(context && SSL_CTX_set_default_verify_paths(context.get()) == 1 &&
                    SSL_CTX_set_ciphersuites(context.get(), cipher_suites) == 1 &&
                    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1,
                "set up TLS");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  X509_STORE* store = SSL_CTX_get_cert_store(context.get());
  // So that the operator may list an intermediate, or a server's own certificate.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const std::string& der : certificates_in(extra_roots)) {
    const Owned<X509> root(d2i_X509_bio(bio_of(der).get(), nullptr));
    check_openssl(root && X509_STORE_add_cert(store, root.get()) == 1,
                  "use a certificate of `network.ca_files`");
  }
  return context;
}

}  // namespace

std::shared_ptr<SSL_CTX> Trust::upstream(const std::vector<std::string>& ca_files) {
  std::string extra_roots = read_all(ca_files);
  const std::scoped_lock lock(mutex_);
  if (!upstream_ || extra_roots != extra_roots_) {
    upstream_ = new_upstream(extra_roots);
    extra_roots_ = std::move(extra_roots);
  }
  return upstream_;
}

std::vector<GatewayFile> Trust::sandbox_files(const std::vector<std::string>& ca_files,
                                              const std::string& authority_pem) {
  const std::vector<std::string> roots =
      certificates_in(authority_pem + read_all(ca_files) + system_roots());
  return {{"ca.pem", as_pem(roots), {system_bundles.begin(), system_bundles.end()}},
          {"cacerts.jks", as_java_key_store(roots), {"/etc/ssl/certs/java/cacerts"}},
          {"chromium.json",
           as_chromium_policy(roots),
           {"/etc/chromium/policies/managed/provost.json"}}};
}

std::vector<GatewayFile> Trust::cached_sandbox_files(const std::vector<std::string>& ca_files,
                                                     const std::string& authority_pem) {
  std::string source = authority_pem + read_all(ca_files) + system_roots();
  const std::scoped_lock lock(mutex_);
  if (source != files_source_) {
    files_ = sandbox_files(ca_files, authority_pem);
    files_source_ = std::move(source);
  }
  return files_;
}

std::map<std::string, std::string> Trust::sandbox_variables() {
  const std::string folder(gateway_folder);
  std::map<std::string, std::string> variables{
      {"JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=" + folder + "/cacerts.jks"}};
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                           "NODE_EXTRA_CA_CERTS", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
                           "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}) {
    variables[name] = folder + "/ca.pem";
  }
  return variables;
}

}  // namespace provost
