"""NCCL and RCCL: the algorithms and protocols that they choose among, with constants fitted to measured sweeps."""
