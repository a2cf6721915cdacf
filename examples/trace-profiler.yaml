# A made-up PyTorch profile of data-parallel training on one node, re-timed for eight.
name: What would my profiled step take on 64 GPUs?
workload:
  file: files/profile-8-ranks.tar.gz
  recorded_on: {accelerator: a100-sxm-80gb, gpus: 8}
cluster: {accelerator: a100-sxm-80gb, gpus: 64, nics_per_node: 4, nic_gbps: 200}
