# All that the Kubernetes provider needs. Apply it in the namespace of the sandboxes, and bind it to
# the daemon's user or service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: provost
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
