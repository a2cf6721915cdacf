# A 1 GiB textbook all-to-all on a topology of our own, with one spine down and one cable at half rate.
name: What do a dead spine and a half-rate cable cost?
workload: {kind: collective, op: all_to_all, bytes: 1073741824}
cluster: {file: files/two-rails-graph.yaml}
options: {collectives: {library: plain}}
faults:
  switches: [{switch: spine0, dead: true}]
  links: [{link: gpu3-rail1, rate_factor: 0.5}]
