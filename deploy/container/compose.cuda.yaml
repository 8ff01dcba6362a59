# Add this with a second -f, and set TILEWISE_RANKS to the number of GPUs.
services:
  tilewise:
    image: tilewise:0.1.0-cuda
    build:
      args:
        DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
