# `run` fills in the names between @ signs.
network:
  hosts: {db.test: 127.0.0.1}
  ca_files: ["@scratch@/db/server.crt"]

capabilities:
  orders.count:
    description: The number of orders in a region.
    risk: low
    input:
      type: object
      required: [region]
      properties: {region: {type: string}}
    routes:
      - channel: sql
        request:
          database: &database postgresql://analyst@db.test:@db_port@/postgres
          certificate_authority: DB_CA
          statement: SELECT count(*) AS orders FROM orders WHERE region = {region}

  revenue.daily:
    description: Runs your SQL for a region's revenue by day, in the columns day, region, revenue.
    risk: low
    input:
      type: object
      required: [region, from, to, sql]
      properties:
        region: {type: string}
        from: {type: string}
        to: {type: string}
        sql: {type: string}
    routes:
      - channel: sql
        statement_argument: sql
        request: {database: *database, certificate_authority: DB_CA, max_rows: 10}
    checks:
      - type: sql
        time_range: {column: day, from: "{from}", to: "{to}"}
        filters: {region: "{region}"}
        # The metric's definition: revenue is what was paid and not refunded.
        equals_result: true
        database: *database
        certificate_authority: DB_CA
        statement: >
          SELECT placed_at::date, region, sum(amount) FROM orders
          WHERE status = 'paid' AND region = {region} AND placed_at >= {from} AND placed_at < {to}
          GROUP BY 1, 2
