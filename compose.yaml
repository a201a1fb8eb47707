# A server, a worker and their store. docs/operations.md has the steps.
x-trueup: &trueup
  # No `image`: two services that build one tag at once can fail with "already exists".
  build:
    context: .
    args:
      ADAPTERS: ${TRUEUP_ADAPTERS:-}
      EXTRAS: ${TRUEUP_EXTRAS:-demo,assistant}
  init: true  # reaps what dbt and git leave behind
  user: "${TRUEUP_USER:-1000:1000}"
  restart: unless-stopped
  environment: &environment
    HOME: /tmp
    TRUEUP_STORE_URL: postgresql://trueup:${STORE_PASSWORD:?choose one, of letters and digits}@store/trueup
  depends_on:
    store: {condition: service_healthy}

services:
  store:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: trueup
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    volumes: [store:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trueup]
      interval: 3s
      retries: 20

  server:
    <<: *trueup
    command: [serve, --no-worker, --host, 0.0.0.0]
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["${PROJECT:?the folder of your dbt project}:/project"]

  worker:
    <<: *trueup
    command: [worker]
    environment:
      <<: *environment  # without this line the worker would use a store of its own
      DBT_PROFILES_DIR: /profiles
    stop_grace_period: 10m  # a step in progress is let end
    volumes:
      - ${PROJECT}:/project
      - ${PROFILES:?the folder with profiles.yml}:/profiles:ro

volumes:
  store:
