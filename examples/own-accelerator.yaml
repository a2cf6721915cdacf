# Overrides an accelerator's and a fabric's figures in the scenario itself.
name: What would a 1 GiB all-reduce take with twice the NVLink rate and a slower fabric?
workload: {kind: collective, op: all_reduce, bytes: 1073741824}
cluster:
  accelerator: {base: h100-sxm, name: h100-double-nvlink, scale_up_gbps: 7200}
  gpus: 32
  fabric: {base: roce, efficiency: 0.85, latency_us: 20}
