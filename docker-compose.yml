# Kafka, Redis, a worker and the dashboard on one machine, fed with the sample. See docs/operations.md.
name: streamtfidf

x-streamtfidf: &streamtfidf
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

x-servers: &servers
  STREAMTFIDF_BOOTSTRAP_SERVER: kafka:19092
  STREAMTFIDF_REDIS_URL: redis://redis:6379

# The first start compiles the kernels, and every start replays the corpus.
x-slow-start: &slow-start
  start_period: 5m
  interval: 5s
  timeout: 5s
  retries: 3

services:
  kafka:
    image: apache/kafka:4.2.1
    env_file: deploy/kafka.env
    environment:
      KAFKA_LISTENERS: CONTROLLER://:9093,INTERNAL://:19092,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      start_period: 2m
      interval: 10s
      timeout: 20s
    restart: unless-stopped

  redis:
    image: redis:8.8.0
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      start_period: 2m
      interval: 2s
    restart: unless-stopped

  # Publishes no port, so that it can be scaled.
  worker:
    <<: *streamtfidf
    environment:
      <<: *servers
      STREAMTFIDF_STARTUP_TIMEOUT: 2m
      STREAMTFIDF_STORIES: "true"
    volumes: ["worker-cache:/var/cache/streamtfidf"]
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *slow-start
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/readyz')"]
    stop_grace_period: 45s
    restart: unless-stopped

  # A container must listen beyond its own loopback, which needs a token. The first start makes a random one:
  #   docker compose exec dashboard cat /var/cache/streamtfidf/token
  dashboard:
    <<: *streamtfidf
    entrypoint: [sh, -ec]
    command:
      - |
        test -s "$$STREAMTFIDF_TOKEN_FILE" ||
          (umask 077; python -c 'import secrets; print(secrets.token_urlsafe())' > "$$STREAMTFIDF_TOKEN_FILE")
        exec streamtfidf serve
    environment:
      <<: *servers
      STREAMTFIDF_HOST: 0.0.0.0
      STREAMTFIDF_TOKEN_FILE: /var/cache/streamtfidf/token
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["dashboard-cache:/var/cache/streamtfidf"]
    depends_on:
      worker: {condition: service_healthy}
    healthcheck:
      <<: *slow-start
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/readyz')"]
    restart: unless-stopped

  sample:
    <<: *streamtfidf
    command: [feed, /sample.jsonl]
    environment: *servers
    volumes: ["./streamtfidf/sample.jsonl:/sample.jsonl:ro"]
    depends_on:
      worker: {condition: service_healthy}

volumes:
  kafka:
  redis:
  worker-cache:
  dashboard-cache:
