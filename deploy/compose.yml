name: streamkern
services:
  streamkern:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command:
      - --config=/etc/streamkern/streamkern.toml
      - --mqtt=mqtt://mosquitto
      - --topic=sensors/#
    environment:
      STREAMKERN_TOKEN: ${STREAMKERN_TOKEN:?put a secret in .env}
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - data:/data
      - ./settings:/etc/streamkern:ro # the folder, or a file that an editor replaced would go unseen
    restart: unless-stopped
  mosquitto:
    image: eclipse-mosquitto:2
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data
    restart: unless-stopped
volumes:
  data:
  broker:
