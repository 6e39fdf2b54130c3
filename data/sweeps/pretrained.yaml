# From the pretrained model, with 20,000 programs for each run: 390 runs.
tasks: all
methods: [sample, pqt, grpo, rloo, ppo]
start: pretrained
budget: 20_000
seeds: 3
