# Three nodes on one machine. docs/deploying.md shows how to make the two secrets.
name: sluice

x-node: &node
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
    args:
      VERSION: ${VERSION:-}
  command:
    - --join=sluice-1,sluice-2,sluice-3
    - --password-file=/run/secrets/password
    - --cluster-secret-file=/run/secrets/cluster-secret
  secrets: [password, cluster-secret]
  mem_limit: 1g # --maxmemory defaults to half of this
  restart: unless-stopped
  stop_grace_period: 40s # up to 20 s to hand off, 5 s for connections, then the last save
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  sluice-1:
    <<: *node
    ports: ["127.0.0.1:6379:6379", "127.0.0.1:9379:9379"]
    volumes: ["data-1:/data"]
  sluice-2:
    <<: *node
    ports: ["127.0.0.1:6380:6379", "127.0.0.1:9380:9379"]
    volumes: ["data-2:/data"]
  sluice-3:
    <<: *node
    ports: ["127.0.0.1:6381:6379", "127.0.0.1:9381:9379"]
    volumes: ["data-3:/data"]

volumes:
  data-1:
  data-2:
  data-3:

secrets:
  password:
    file: secrets/password
  cluster-secret:
    file: secrets/cluster-secret
