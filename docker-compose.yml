# The whole of Fleetflame on one machine, with a few JVMs to look at. Its secrets come from .env: see docs/deploy.md.
name: fleetflame

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-service: &service
  <<: *hardened
  build: .
  environment:
    DATABASE_URL: &database ${FLEETFLAME_DATABASE_URL:-postgres://fleetflame:${POSTGRES_PASSWORD:?write .env as docs/deploy.md shows}@postgres:5432/fleetflame}
    REDIS_URL: redis://:${POSTGRES_PASSWORD}@redis:6379
    FLEETFLAME_HOST: 0.0.0.0
    FLEETFLAME_ADMIN_TOKEN: ${ADMIN_TOKEN:?write .env as docs/deploy.md shows}
    FLEETFLAME_INGEST_TOKEN: ${INGEST_TOKEN:?write .env as docs/deploy.md shows}
    FLEETFLAME_READ_TOKEN: ${READ_TOKEN:?write .env as docs/deploy.md shows}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
    distribute: { condition: service_completed_successfully, required: false }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:4040/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
    interval: 10s
    start_period: 60s
  stop_grace_period: 30s

x-jvm: &jvm
  <<: *hardened
  build: { context: ., target: demo }
  # The demo's JVMs run until their standard input closes.
  stdin_open: true
  volumes: ["spool:/spool"]
  # So they are stopped before the daemon, which then delivers their last windows.
  depends_on: [daemon]

x-citus: &citus
  image: citusdata/citus:13.2
  profiles: [citus]
  command:
    [
      postgres,
      -c,
      jit=off,
      -c,
      max_wal_size=4GB,
      -c,
      wal_level=logical,
      -c,
      max_connections=300,
      -c,
      max_locks_per_transaction=256,
    ]
  user: postgres
  environment:
    POSTGRES_USER: fleetflame
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    # For the nodes' connections to each other.
    PGPASSWORD: ${POSTGRES_PASSWORD}
  shm_size: 256mb
  healthcheck:
    test: [CMD, pg_isready, --host=127.0.0.1, --username=fleetflame]
    interval: 2s
    start_period: 60s
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, jit=off, -c, max_wal_size=4GB]
    user: postgres
    environment:
      POSTGRES_USER: fleetflame
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, which the server that the image starts to make the database does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fleetflame]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  # The profile "citus" is a coordinator with two workers: see docs/citus.md.
  citus:
    <<: *citus
    volumes: ["citus:/var/lib/postgresql/data"]

  citus-1:
    <<: *citus
    volumes: ["citus-1:/var/lib/postgresql/data"]

  citus-2:
    <<: *citus
    volumes: ["citus-2:/var/lib/postgresql/data"]

  citus-nodes:
    <<: *citus
    command:
      - psql
      - --host=citus
      - --username=fleetflame
      - --command=select citus_set_coordinator_host('citus', 5432), citus_add_node('citus-1', 5432), citus_add_node('citus-2', 5432)
    depends_on:
      citus: { condition: service_healthy }
      citus-1: { condition: service_healthy }
      citus-2: { condition: service_healthy }
    healthcheck: { disable: true }
    restart: "no"

  distribute:
    <<: *hardened
    build: .
    profiles: [citus]
    command: [migrate, --distribute, --shards=8]
    environment:
      DATABASE_URL: *database
    depends_on:
      citus-nodes: { condition: service_completed_successfully }
    restart: "no"

  redis:
    <<: *hardened
    image: redis:7
    # Any user of a Linux host can reach a container's address. The password stays out of process lists.
    command: [sh, -c, "exec redis-server --save '' - <<END\nrequirepass $$PASSWORD\nEND"]
    environment:
      PASSWORD: ${POSTGRES_PASSWORD}
    user: redis

  ingest:
    <<: *service
    command: [ingest]
    ports: ["127.0.0.1:4041:4041"]

  query:
    <<: *service
    command: [query]
    ports: ["127.0.0.1:4040:4040"]

  worker:
    <<: *service
    command: [worker]

  daemon:
    <<: *hardened
    build: .
    command: [agent, --server=ingest:4041, --spool=/spool, --wait=15s, "--label=host=compose,env=demo"]
    environment:
      FLEETFLAME_TOKEN: ${INGEST_TOKEN}
    volumes: ["spool:/spool"]
    depends_on: [ingest]
    stop_grace_period: 30s

  checkout:
    <<: *jvm
    command: [checkout, "0.06"]
    environment:
      JAVA_TOOL_OPTIONS: -agentpath:/fleetflame/libfleetflame.so=spool=/spool,service=checkout,label.version=2.3.1
    scale: 3

  checkout-next:
    <<: *jvm
    command: [checkout, "0.06", slow-release]
    environment:
      JAVA_TOOL_OPTIONS: -agentpath:/fleetflame/libfleetflame.so=spool=/spool,service=checkout,label.version=2.4.0
    scale: 3

  search:
    <<: *jvm
    command: [search, "0.06", spikes]
    environment:
      JAVA_TOOL_OPTIONS: -agentpath:/fleetflame/libfleetflame.so=spool=/spool,service=search,label.version=5.0.2

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      FLEETFLAME_URL: http://query:4040
      FLEETFLAME_TOKEN: ${READ_TOKEN}
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?write .env as docs/deploy.md shows}
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/fleetflame-dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [query]
    restart: unless-stopped

volumes:
  citus:
  citus-1:
  citus-2:
  grafana:
  postgres:
  spool:
