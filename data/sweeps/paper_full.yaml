# The paper's whole grid: 3,250 runs. It needs a cluster; docs/sweeps.md estimates the cost.
tasks: all
methods: [random, genetic, reinforce, pqt, reinforce+pqt]
preset: paper
budget: 20_000_000
seeds: 25
