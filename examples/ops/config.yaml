# `run` fills in the names between @ signs.
network:
  hosts: {web1.test: 127.0.0.1, shop.test: 127.0.0.1, metrics.test: 127.0.0.1, changes.test: 127.0.0.1}

capabilities:
  shop.inspect:
    description: Runs shopctl as an account that cannot write.
    risk: low
    read_only: true
    input:
      type: object
      required: [verb]
      properties: {verb: {type: string}, argument: {type: string}}
    routes:
      - channel: ssh
        request:
          host: &host web1.test:@ssh_port@
          host_keys: &host_keys ["@host_key@"]
          user: diagnose
          certificate_authority: DIAGNOSE_CA
          command: [shopctl, "{verb}", "{argument}"]

  shop.deploy:
    description: Deploys a release to production.
    risk: high
    environment: production
    input: &release
      type: object
      required: [release]
      properties: {release: {type: string, pattern: "^v[0-9]+$"}}
    target: shop/web1
    routes: &deploying
      - channel: ssh
        resource_id: /deployment_id
        request:
          host: *host
          host_keys: *host_keys
          user: deploy
          certificate_authority: DEPLOY_CA
          command: [shopctl, deploy, "{release}", "{operation_id}"]
    idempotency: none
    # If the answer is lost, Provost asks the host, and does not deploy blindly again.
    status: &asking
      host: *host
      host_keys: *host_keys
      user: diagnose
      certificate_authority: DIAGNOSE_CA
      command: [shopctl, applied, "{operation_id}"]
      applied: {/applied: true}
      absent: {/applied: false}
      resource_id: /deployment_id
      settle: 1m
    state: &state
      host: *host
      host_keys: *host_keys
      user: diagnose
      certificate_authority: DIAGNOSE_CA
      command: [shopctl, status]
    # Each check names the new deployment, so that the old one's good record cannot pass it.
    checks: &well
      - type: http
        url: http://shop.test:@shop_port@/healthz
        json: {/deployment_id: "{resource_id}"}
        settle: 3s
      - type: metric
        url: &prometheus http://metrics.test:@prometheus_port@
        query: shop_workers_ready{deployment="{resource_id}"}
        at_least: 3
        settle: 10s
      - type: metric
        url: *prometheus
        query: >-
          rate(shop_errors_total{deployment="{resource_id}"}[10s])
          / rate(shop_requests_total{deployment="{resource_id}"}[10s])
        at_most: 0.01
        for: 500ms
        settle: 3s
    compensation: {capability: shop.roll_back, arguments: {release: "{before.release}"}}
    unrecoverable: Requests that the release has failed stay failed.

  shop.roll_back:
    description: Returns production to an earlier release.
    risk: high
    environment: production
    input: *release
    target: shop/web1
    routes: *deploying
    idempotency: none
    status: *asking
    state: *state
    checks: *well
    compensation: none
    unrecoverable: The earlier release cannot read what the later one has stored.

  shop.set_log_level:
    description: Asks the change system for another log level.
    risk: low
    input:
      type: object
      required: [level]
      properties: {level: {enum: [debug, info, warning]}}
    routes:
      - channel: http
        resource_id: /id
        request:
          method: POST
          url: http://changes.test:@changes_port@/changes
          json: {service: shop, log_level: "{level}", requested_by: "{caller.subject}"}
    idempotency: {header: Idempotency-Key, ttl: 24h}
    checks:
      - type: http
        url: http://changes.test:@changes_port@/changes/{resource_id}
        json: {/log_level: "{level}"}

# Free-form work during an incident. The preset asks for these terms, and the rules hold to them.
presets:
  high-risk:
    isolation: container
    allow: ["GET metrics.test:@prometheus_port@/api/v1/query"]
    hard-ttl: 30m

policy:
  - id: production-needs-on-call
    match: {capability: [shop.deploy, shop.roll_back]}
    effect: ask
    approval: {group: on-call}
  - id: agents-read-only-metrics
    match: {role: agent}
    grant: {allow: ["GET metrics.test:@prometheus_port@/api/v1/query"]}
