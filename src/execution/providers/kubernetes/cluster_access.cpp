#include "execution/providers/kubernetes/cluster_access.h"

#include "base/document.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/home.h"
#include "base/http/url.h"
#include "base/text.h"

namespace provost {
namespace {

ClusterAccess access_of_own_pod() {
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  const std::optional<std::string> host = environment_variable("KUBERNETES_SERVICE_HOST");
  if (!host) {
    throw Error(ErrorKind::invalid,
                "the daemon is in no pod, so the provider needs a `kubeconfig`");
  }
  return {.server = "https://" +
                    (host->find(':') == std::string::npos ? *host : "[" + *host + "]") + ":" +
                    environment_variable("KUBERNETES_SERVICE_PORT").value_or("443"),
          .default_namespace = std::string(trim(read_file(folder + "/namespace"))),
          .tls = {read_file(folder + "/ca.crt")},
          .token_file = folder + "/token"};
}

// As in the `cluster` of that item of `clusters` whose name it is.
Node named_entry(const Node& root, const std::string& kind, const std::string& name) {
  const Node list = root.at(kind + "s");
  for (const Node& item : list.items()) {
    if (item.at("name").text() == name) {
      return item.at(kind);
    }
  }
  list.refuse("there is no " + kind + " " + in_backticks(name));
}

std::string beside(const std::string& kubeconfig, const Node& path) {
  const std::string text = path.text();
  return text.starts_with('/') ? text : path_below(parent_of(kubeconfig), text);
}

// From KEY-data, or from the file that KEY names.
std::string pem_at(const Node& section, const std::string& key, const std::string& kubeconfig) {
  if (const std::optional<Node> data = section.find(key + "-data")) {
    std::optional<std::string> pem = from_base64(data->text());
    if (!pem) {
      data->refuse("expected base64");
    }
    return std::move(*pem);
  }
  const std::optional<Node> file = section.find(key);
  return file ? read_file(beside(kubeconfig, *file)) : "";
}

void refuse_keys(const Node& section, std::initializer_list<std::string_view> keys,
                 std::string_view fix) {
  for (const std::string_view key : keys) {
    if (const std::optional<Node> found = section.find(key); found && found->value() != "false") {
      found->refuse("Provost does not support this; " + std::string(fix));
    }
  }
}

}  // namespace

ClusterAccess ClusterAccess::read(const KubernetesSettings& settings) {
  const std::string& file = settings.kubeconfig;
  if (file.empty()) {
    return access_of_own_pod();
  }
  const Document document = yaml_document(read_file(file), file);
  const Node root(document);
  const Node context =
      named_entry(root, "context",
                  settings.context.empty() ? root.at("current-context").text() : settings.context);
  const Node cluster = named_entry(root, "cluster", context.at("cluster").text());
  const Node user = named_entry(root, "user", context.at("user").text());
  refuse_keys(cluster, {"insecure-skip-tls-verify", "proxy-url", "tls-server-name"},
              "name the server as its certificate does, and give its `certificate-authority`");
  refuse_keys(user, {"exec", "auth-provider", "username", "as"},
              "use a service account's `token` or `tokenFile`, or a client certificate");
  ClusterAccess access{
      .server = cluster.at("server").text(),
      .tls = {pem_at(cluster, "certificate-authority", file),
              pem_at(user, "client-certificate", file), pem_at(user, "client-key", file)}};
  if (const std::optional<Node> name = context.find("namespace")) {
    access.default_namespace = name->text();
  }
  if (const std::optional<Node> token = user.find("token")) {
    access.token = token->text();
  }
  if (const std::optional<Node> token = user.find("tokenFile")) {
    access.token_file = beside(file, *token);
  }
  return access;
}

std::string ClusterAccess::present_token() const {
  return token_file.empty() ? token : std::string(trim(read_file(token_file)));
}

}  // namespace provost
