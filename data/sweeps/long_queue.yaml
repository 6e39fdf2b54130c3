# In the paper's code each of 32 replicas keeps a queue of 10. Does one queue of 320 close the
# replication's gap on length?
tasks: [length]
methods:
  - {method: pqt, queue_size: 320}
  - {method: reinforce+pqt, queue_size: 320}
preset: paper
budget: 5_000_000
seeds: 5
