# A node in Docker, in place of install.sh. In the folder that `cellfed enroll` made: docker compose up -d
services:
  node:
    build:
      context: .
      args: [BASE_IMAGE]
    command: [/kit]
    # Only its owner can read the key. 1000 is a board's first user.
    user: ${CELLFED_USER:-1000:1000}
    environment: [CELLFED_STATION, CELLFED_NODE_DATA]
    volumes: [".:/kit:ro"]
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    logging:
      driver: json-file
      options: {max-size: 5m, max-file: "2"}
