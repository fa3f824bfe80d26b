# A base station, its dashboard and three devices: docker compose up
# docs/deploy.md explains the CELLFED_ variables. Set them in the shell, or in a file .env.

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-station-image: &station-image
  build: {context: ., dockerfile: server/Dockerfile, args: [BASE_IMAGE]}

services:
  # Docker makes a missing ./runs for root alone. This gives it to the station and to the checkout's group.
  folders:
    <<: [*confined, *station-image]
    user: root
    cap_add: [CHOWN, FOWNER, FSETID]
    network_mode: none
    restart: "no"
    healthcheck: {disable: true}
    volumes:
      - ./docker-compose.yml:/yours:ro
      - ${CELLFED_RUNS:-./runs}:/runs
    # Docker Desktop may refuse, and needs none of it.
    command: [sh, -c, "chown 10001:$$(stat -c %g /yours) /runs && chmod g+rwxs /runs || true"]

  station:
    <<: [*confined, *station-image]
    depends_on:
      folders: {condition: service_completed_successfully}
    # The umask lets that group delete runs. Keys are 0600 whatever it is.
    command: [sh, -c, "umask 002 && exec cellfed station --walk-in=/walk-in --health-file=/tmp/healthy"]
    working_dir: /project
    environment:
      CELLFED_SCENARIO: ${CELLFED_SCENARIO-deploy/default.toml}
      CELLFED_ADDRESS: ${CELLFED_HOST:-127.0.0.1}:${CELLFED_PORT:-9092}
    ports: ["${CELLFED_HOST:-127.0.0.1}:${CELLFED_PORT:-9092}:9092"]
    networks: [default, devices]
    stop_grace_period: 20s
    volumes:
      - .:/project:ro
      - ${CELLFED_RUNS:-./runs}:/runs
      - ${CELLFED_DATA:-data}:/data
      - state:/state
      - node-keys:/walk-in/keys:ro
      - trust:/walk-in/trust

  node:
    <<: *confined
    build: {context: ., dockerfile: client/Dockerfile, args: [BASE_IMAGE]}
    command: [--station=station, --walk-in=/walk-in]
    deploy:
      replicas: ${CELLFED_NODES:-3}
    networks: [devices]
    volumes:
      - ${CELLFED_DATA:-data}:/data:ro
      - node-keys:/walk-in/keys
      - trust:/walk-in/trust:ro

  dashboard:
    <<: [*confined, *station-image]
    depends_on:
      folders: {condition: service_completed_successfully}
    command: [cellfed, dashboard, /runs, --host=0.0.0.0, --port=8050]
    environment: [CELLFED_DASHBOARD_TOKEN]
    ports: ["127.0.0.1:8050:8050"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8050"]
    volumes:
      - ${CELLFED_RUNS:-./runs}:/runs:ro

networks:
  # From here there is no way to the dashboard or the internet.
  devices: {internal: true}

volumes:
  state:
  data:
  trust:
  # Public keys only, in memory, and too small for a device to fill anything with.
  node-keys:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=4m,nr_inodes=2048,uid=10001,gid=10001,mode=0755"}
