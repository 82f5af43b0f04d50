# Untried: no Docker engine has run this.
# Set WORKSPACE (a folder that user 1000 can write, whose agenttest.toml has `[team] workers = true`), AGENTTEST_TOKEN
# and POSTGRES_PASSWORD (letters and digits), then: docker compose -f deploy/compose.yaml up

x-agenttest: &agenttest
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  volumes: ["${WORKSPACE:?}:/workspace"]
  environment:
    AGENTTEST_DATABASE_URL: postgresql://agenttest:${POSTGRES_PASSWORD:?}@postgres/agenttest
    AGENTTEST_TOKEN: ${AGENTTEST_TOKEN:?}
    AGENTTEST_READ_TOKEN: ${AGENTTEST_READ_TOKEN:-}
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
  depends_on:
    postgres: {condition: service_healthy}

services:
  server:
    <<: *agenttest
    command: [mcp, --http, --host, 0.0.0.0, --allow-host, "${SERVER_NAME:-localhost}"]
    ports: ["8700:8700"]

  worker:
    <<: *agenttest
    command: [worker]
    deploy: {replicas: 3}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: agenttest
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, agenttest]
      interval: 2s
      retries: 30

volumes:
  database:
