# DUMP_DIR=/data/dumps docker compose up
# docs/deployment.md explains the settings.
services:
  dumpscope:
    build:
      context: .
      args: [RUST_IMAGE, RUNTIME_IMAGE]
    image: ${DUMPSCOPE_IMAGE:-dumpscope}
    restart: unless-stopped
    # The server needs up to 8 s to save its index. Without this key, Podman kills it at once.
    stop_grace_period: 10s
    ports:
      - "${DUMPSCOPE_LISTEN:-8642}:8642"
    environment:
      # Each is passed on only if it is set. With no token, a new one is printed at each start.
      - DUMPSCOPE_TOKEN
      - DUMPSCOPE_BASE_PATH
      - DUMPSCOPE_ALLOW_HOST
      - DUMPSCOPE_MEMORY
      - DUMPSCOPE_MAX_JOBS
      - DUMPSCOPE_LOG_LEVEL
    volumes:
      - type: bind
        source: ${DUMP_DIR:?set DUMP_DIR to the directory that holds the dumps}
        target: /dumps
        read_only: true
        bind:
          create_host_path: false
      - index:/index
    # MindSpore lets only the training user read a dump. With DUMP_USER set to that user's UID:GID,
    # the server holds no capability. Otherwise it is root with one, which read-only mounts reduce
    # to reading. DAC_READ_SEARCH sounds narrower, but it allows open_by_handle_at, which reaches
    # files outside the mounts.
    user: "${DUMP_USER:-0:0}"
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    # Podman, unlike Docker, would pass the capability on to a user other than root.
    entrypoint: [setpriv, --inh-caps=-all, dumpscope]
    command: [serve]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    logging:
      # Podman lacks the driver `local`.
      driver: json-file
      options: { max-size: 100m }

volumes:
  index:
