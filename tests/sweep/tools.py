from bfkit._cli.sweep import read_plan


def runs_of(path):
    return read_plan(path)[1]
