# The short form in a file of its own, for several scenarios to share.
accelerator: h100-sxm
gpus: 256
wiring: tor
gpus_per_leaf: 16
oversubscription: 2
