# Fits a calibration to two nccl-tests logs: one text, one JSON.
kind: calibrate_collectives
name: p5
logs:
  - {file: ../files/all-reduce-two-nodes.log}
  - {file: ../files/all-reduce-one-node.json}
cluster: {nics_per_node: 32, nic_gbps: 100, fabric: efa}
