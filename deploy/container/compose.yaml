# One pool for this host. With TILEWISE_TOKEN set: docker compose -f deploy/container/compose.yaml up
name: tilewise
services:
  tilewise:
    image: tilewise:0.1.0-cpu
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    command:
      - serve
      - --ranks=${TILEWISE_RANKS:-1}
      - --listen=0.0.0.0:7410
      - --token-file=/run/secrets/tokens
      - --insecure # no TLS, as the port is published on loopback alone
      - --metrics-listen=0.0.0.0:7412
      - --state-dir=/var/lib/tilewise/state
    ports:
      - 127.0.0.1:7410:7410
      - 127.0.0.1:7412:7412
    configs:
      - {source: tokens, target: /run/secrets/tokens}
    volumes:
      - state:/var/lib/tilewise
    shm_size: 2gb
    cap_drop: [ALL]
    restart: unless-stopped
configs:
  tokens:
    content: owner ${TILEWISE_TOKEN:?export a token, such as one from openssl rand -hex 32}
volumes:
  state:
