replicas: 1
# How long a pod takes to turn ready on the simulated node of the demo.
startup: 1s
