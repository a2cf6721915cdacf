# Cites a calibration that was fitted to one node's nccl-tests log.
name: What does a 256 MiB all-reduce take on a node that we have measured?
workload: {kind: collective, op: all_reduce, bytes: 268435456}
cluster: {accelerator: h100-sxm, gpus: 8}
options:
  calibration: {file: files/one-node.calibration.json}
