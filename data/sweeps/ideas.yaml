# A method and a reward from a Python file beside this plan: 12 runs.
tasks: [reverse, length, echo-second-seq]
methods:
  - ideas.py:climb
  - {method: pqt, reward: ideas.py:with_a_loop}
seconds: 5
seeds: 2
