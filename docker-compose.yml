# It needs RHAPSODE_ADMIN_KEY, POSTGRES_PASSWORD and S3_SECRET_KEY, and has no default for any.
# docker compose up                  the API, a CPU worker and the three stores
# docker compose --profile cuda up   with a worker for an accelerator (or rocm, or xpu)
name: rhapsode

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: rhapsode
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see docs/deploy.md}

x-rhapsode: &rhapsode
  build:
    context: .
    args: {DEVICE: cpu, EXTRAS: "${EXTRAS:-}", TORCH_INDEX_URL: "${CPU_TORCH_INDEX_URL:-}"}
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &settings
    <<: *s3-keys
    AWS_ENDPOINT_URL: http://seaweedfs:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    RHAPSODE_DATABASE_URL: postgresql://rhapsode:${POSTGRES_PASSWORD:?see docs/deploy.md}@postgres:5432/rhapsode
    RHAPSODE_BROKER_URL: redis://redis:6379/0
    RHAPSODE_STORAGE_URL: s3://rhapsode/audio
    RHAPSODE_S3__PUBLIC_ENDPOINT: ${S3_PUBLIC_ENDPOINT:-http://localhost:8333}
    RHAPSODE_CONFIG: /etc/rhapsode.yaml
  configs:
    - {source: settings, target: /etc/rhapsode.yaml}
  volumes:
    - models:/var/cache/rhapsode
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    seaweedfs: {condition: service_healthy}

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

x-worker: &worker
  <<: *rhapsode
  healthcheck:
    <<: *check
    test: [CMD, rhapsode, worker, --check]

services:
  migrate:
    <<: *rhapsode
    command: [rhapsode, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *rhapsode
    command: [rhapsode, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    environment:
      <<: *settings
      RHAPSODE_ADMIN_KEY: ${RHAPSODE_ADMIN_KEY:?see docs/deploy.md}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://localhost:8000/readyz')"]

  worker:
    <<: *worker
    command: [rhapsode, worker, --device, cpu]

  worker-cuda:
    <<: *worker
    profiles: [cuda]
    build:
      context: .
      args:
        DEVICE: cuda
        EXTRAS: "${CUDA_EXTRAS:-[torch]}"
        TORCH_INDEX_URL: "${CUDA_TORCH_INDEX_URL:-}"
    command: [rhapsode, worker, --device, "cuda:0", --alone]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  worker-rocm:
    <<: *worker
    profiles: [rocm]
    build:
      context: .
      args:
        DEVICE: rocm
        EXTRAS: "${ROCM_EXTRAS:-[torch]}"
        TORCH_INDEX_URL: "${ROCM_TORCH_INDEX_URL:-}"
    command: [rhapsode, worker, --device, "rocm:0", --alone]
    devices: ["/dev/kfd:/dev/kfd", "/dev/dri:/dev/dri"]
    group_add: [video, "${RENDER_GROUP_ID:-109}"]

  worker-xpu:
    <<: *worker
    profiles: [xpu]
    build:
      context: .
      args:
        DEVICE: xpu
        EXTRAS: "${XPU_EXTRAS:-[torch]}"
        TORCH_INDEX_URL: "${XPU_TORCH_INDEX_URL:-}"
    command: [rhapsode, worker, --device, "xpu:0", --alone]
    devices: ["/dev/dri:/dev/dri"]
    group_add: [video, "${RENDER_GROUP_ID:-109}"]

  redis:
    image: redis:8.2
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, ping]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rhapsode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *check
      # Over TCP: while it sets itself up, it answers only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, rhapsode]

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.port.iceberg=0
      - -ip.bind=0.0.0.0
    environment: *s3-keys
    # Only S3: its other ports serve the same files and ask for no key.
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["seaweedfs:/data"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

# One file for every process, since they must agree on their engines.
configs:
  settings:
    file: ${SETTINGS_FILE:-./docker/settings.yaml}

volumes:
  models:
  postgres:
  redis:
  seaweedfs:
