# Every task and five methods, with half a minute for each run: 390 runs, at most 3.25 core-hours.
tasks: all
methods: [random, genetic, reinforce, pqt, solve]
preset: classroom
seconds: 30
seeds: 3
