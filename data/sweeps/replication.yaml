# The 13 cells that the paper solved in 25 runs of 25, with a mean under 3.5 million programs:
# 65 runs at its settings, about 10 core-hours.
tasks: [print-hello, shift-left, length, echo-second-seq]
methods:
  - {method: random, tasks: [echo-second-seq]}
  - {method: genetic, tasks: [shift-left, length, echo-second-seq]}
  - {method: reinforce, tasks: [echo-second-seq]}
  - pqt
  - reinforce+pqt
preset: paper
budget: 20_000_000
seeds: 5
