# ltod with a BuildGrid farm. Put the clients' tokens in deploy/tokens first.
name: ltod

services:
  ltod:
    build: { context: .., dockerfile: deploy/Dockerfile, target: server }
    environment:
      LTOD_SERVE_TOKENS: /run/secrets/tokens
      LTOD_SERVE_REMOTE_EXECUTOR: grpc://buildgrid:50051
      LTOD_SERVE_REMOTE_PROGRAM: /usr/local/bin/ltod
    secrets: [tokens]
    ports: ["127.0.0.1:7464:7464"]
    volumes: ["store:/var/lib/ltod"]
    stop_grace_period: 11m
    restart: unless-stopped

  worker:
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
    command: ["http://buildgrid:50051", "/var/lib/ltod/worker"]
    deploy: { replicas: 2 }
    depends_on: [buildgrid]
    restart: unless-stopped

  buildgrid:
    build: { context: .., dockerfile: deploy/Dockerfile, target: buildgrid }
    environment:
      BUILDGRID_ADDRESS: 0.0.0.0:50051
      BUILDGRID_DATABASE: postgresql://buildgrid@database/buildgrid
      BUILDGRID_BLOBS: /var/lib/buildgrid
    volumes: ["blobs:/var/lib/buildgrid"]
    networks: [default, database]
    depends_on:
      database: { condition: service_healthy }
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: buildgrid
      # Only BuildGrid is on its network.
      POSTGRES_HOST_AUTH_METHOD: trust
    networks: [database]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=buildgrid"]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  database: { internal: true }

secrets:
  tokens: { file: ./tokens }

volumes:
  store:
  blobs:
