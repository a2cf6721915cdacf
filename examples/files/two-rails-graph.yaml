# Four servers of two GPUs, a leaf for each rail, and two spines.
accelerator: h100-sxm
gpus: 8
scale_up_switches: nv0..3
switches: [rail0, rail1, spine0..1]
links:
  - {ends: [gpu0..6/2, nv0..3], paired: true, gbps: 3600, delay_us: 0.1}
  - {ends: [gpu1..7/2, nv0..3], paired: true, gbps: 3600, delay_us: 0.1}
  - {ends: [gpu0..6/2, rail0], gbps: 400, delay_us: 0.5}
  - {ends: [gpu1..7/2, rail1], gbps: 400, delay_us: 0.5}
  - {ends: [rail0..1, spine0..1], gbps: 400, cables: 2, delay_us: 0.5}
