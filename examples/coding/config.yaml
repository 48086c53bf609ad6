# `run` fills in the names between @ signs.
network:
  hosts: {git.test: 127.0.0.1, npm.test: 127.0.0.1, deploy.test: 127.0.0.1}

presets:
  coding:
    template: tools:1
    allow:
      - GET git.test:@git_port@/shop.git/**
      - POST git.test:@git_port@/shop.git/git-upload-pack
      - GET npm.test:@npm_port@
    secret: [GIT_TOKEN]
    env:
      - npm_config_registry=http://npm.test:@npm_port@/
      - GIT_SERVER=git.test:@git_port@
