# See docs/deploying.md.
name: steerq

x-steerq: &steerq
  build: .
  init: true
  restart: unless-stopped
  # Longer than worker.shutdownGraceMs, so that runs are handed over before a kill.
  stop_grace_period: 35s
  env_file:
    - path: .env
      required: false
  environment:
    STEERQ_TOKEN: ${STEERQ_TOKEN:?Put a long random secret in .env}
    STEERQ_REDIS_URL: redis://:${STEERQ_REDIS_PASSWORD:?Put a long random secret in .env}@redis:6379
  volumes:
    - ./config:/config:ro
    - archive:/archive
  depends_on:
    redis:
      condition: service_healthy

# The image has the health check of the three steerq services.
services:
  api:
    <<: *steerq
    command: [serve, --role, api, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:4100:4100

  worker:
    <<: *steerq
    command: [serve, --role, worker, --host, 0.0.0.0]
    deploy:
      replicas: 2

  # It needs a bot or a webhook in the configuration: docker compose --profile channels up
  channels:
    <<: *steerq
    command: [serve, --role, channels, --host, 0.0.0.0]
    profiles: [channels]
    # Telegram's webhooks and Slack's events: the proxy sends /channels/ here.
    ports:
      - 127.0.0.1:4101:4100

  redis:
    image: redis:8
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - 'yes'
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${STEERQ_REDIS_PASSWORD}
    environment:
      REDISCLI_AUTH: ${STEERQ_REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 5m
    volumes:
      - redis:/data

volumes:
  redis:
  archive:
