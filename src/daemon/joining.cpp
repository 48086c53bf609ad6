#include "daemon/joining.h"

#include "base/files.h"
#include "base/http/socket.h"
#include "base/tls/self_signed.h"
#include "control/replicas/shared_keys.h"
#include "control/stores/stores.h"
#include "execution/gateway/tls/authority.h"

namespace provost {
namespace {

void make_later_keys(const Home& home) {
  for (const std::string& file : {home.sealing_key_file(), home.passes_key_file()}) {
    if (!SealingKey::read(file)) {
      SealingKey::create(file);
    }
  }
  const CertificateAuthority made(home.gateway_authority_file());
}

}  // namespace

PeerLinkOptions join_replicas(const Home& home, const ReplicaSettings& settings,
                              StoreSettings& store) {
  require_records_moved(home);
  http::TcpListener listener = http::listen_on_host(settings.listen);
  PeerLinkOptions link{std::move(listener.socket), home.state_folder + "/replica.pem",
                       replica_id_of(home), read_replica_key(settings.key_file)};
  const std::string founder_id =
      join_keys(home, store.postgresql.value(), link.key, make_later_keys);
  http::HostPort address = settings.address;
  address.port = address.port == 0 ? listener.address.port : address.port;
  store.membership = {link.replica_id, address.text(),
                      tls::open_self_signed(link.certificate_file, link.replica_id), settings.lease,
                      founder_id};
  return link;
}

}  // namespace provost
