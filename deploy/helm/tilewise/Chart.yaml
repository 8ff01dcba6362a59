apiVersion: v2
name: tilewise
description: Dense linear algebra on a pool of CPUs or GPUs
type: application
version: 0.1.0
appVersion: 0.1.0
