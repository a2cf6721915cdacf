# An all-reduce on 64 H100 from 1 MiB to 8 GiB, as NCCL would choose and with ring and tree forced.
kind: explore
name: Where does the tree stop paying on 64 H100?
op: all_reduce
cluster: {accelerator: h100-sxm, gpus: 64}
min_bytes: 1048576
factor: 4
algorithms: [auto, ring, tree]
