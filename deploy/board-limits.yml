# Give each device container a board's share of the machine:
#   docker compose -f docker-compose.yml -f deploy/board-limits.yml up
services:
  node:
    cpus: ${CELLFED_BOARD_CPUS:-0.5}
    mem_limit: ${CELLFED_BOARD_MEMORY:-1g}
    memswap_limit: ${CELLFED_BOARD_MEMORY:-1g}
    # More threads than the quota has room for only take turns.
    environment: {CELLFED_CORES: "${CELLFED_BOARD_CORES:-1}"}
