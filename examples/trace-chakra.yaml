# A made-up Chakra trace of 16 ranks (tp 4, dp 2, pp 2) on a network and a system file in ASTRA-sim's formats.
name: How long does this Chakra trace take on my ASTRA-sim network?
workload:
  file: files/chakra-16-ranks.tar.gz
  groups: {file: files/chakra-groups.json}
cluster:
  file: files/astra-network.yml
  system: {file: files/astra-system.json}
