apiVersion: v2
name: provost
description: Runs an AI agent's actions in pods, and proves what they did
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
