# The paper's settings on three tasks, with a tenth of its budget: 18 runs.
tasks: [echo-second-seq, print-hello, reverse]
methods: [reinforce, pqt]
preset: paper
budget: 2_000_000
seeds: 3
