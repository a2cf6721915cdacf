# A cluster descriptor: two N300 boards, whose four chips form a ring.
arch: {0: wormhole_b0, 1: wormhole_b0, 2: wormhole_b0, 3: wormhole_b0}
ethernet_connections:
  - [{chip: 0, chan: 8}, {chip: 2, chan: 0}]
  - [{chip: 0, chan: 9}, {chip: 2, chan: 1}]
  - [{chip: 1, chan: 8}, {chip: 3, chan: 0}]
  - [{chip: 1, chan: 9}, {chip: 3, chan: 1}]
  - [{chip: 0, chan: 14}, {chip: 1, chan: 14}]
  - [{chip: 0, chan: 15}, {chip: 1, chan: 15}]
  - [{chip: 2, chan: 6}, {chip: 3, chan: 6}]
  - [{chip: 2, chan: 7}, {chip: 3, chan: 7}]
chips_with_mmio: [{0: 0}, {1: 1}]
harvesting:
  0: {harvest_mask: 3}
  1: {harvest_mask: 5}
  2: {harvest_mask: 6}
  3: {harvest_mask: 9}
