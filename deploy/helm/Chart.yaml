apiVersion: v2
name: fleetflame
description: Always-on profiling for fleets of JVMs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
