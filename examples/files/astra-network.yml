# Four nodes of four GPUs, in ASTRA-sim's format. Bandwidth is per link in GiB/s, and latency per hop in ns.
topology: [Switch, Switch]
npus_count: [4, 4]
bandwidth: [200, 12]
latency: [600, 2000]
