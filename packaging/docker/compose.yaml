# tftrun with a GPU, beside a PostgreSQL server for era_features.yaml. docs/install.md shows its use.
name: tftrun

services:
  tftrun:
    build:
      context: ../..
      dockerfile: packaging/docker/Dockerfile
    image: tftrun
    command: [era_features.yaml]
    user: ${TFTRUN_USER:-1000}
    environment:
      DATABASE_URL: postgresql://tftrun@database/tftrun
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your choice}
    volumes:
      - ${TFTRUN_WORK:-$PWD}:/work
      - kernels:/cache
    depends_on:
      database:
        condition: service_healthy
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: tftrun
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your choice}
    volumes:
      - tables:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that only sets up the database listens on its socket alone.
      test: [CMD, pg_isready, --host, localhost, --username, tftrun]
      interval: 2s
      retries: 30

volumes:
  kernels:
  tables:
