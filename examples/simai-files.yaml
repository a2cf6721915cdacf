# A SimAI workload of two pipeline stages on a SimAI topology of 32 GPUs. Its compute times are illustrative.
name: What do my SimAI files forecast?
workload: {file: files/simai-workload.txt}
cluster: {file: files/simai-topology.txt}
