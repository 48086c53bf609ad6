# `run` fills in the name between @ signs. The interval is short to keep the example quick.
global: {scrape_interval: 200ms}
scrape_configs:
  - job_name: shop
    static_configs: [{targets: ["127.0.0.1:@shop_port@"]}]
