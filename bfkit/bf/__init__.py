"""Program synthesis in BF: the machine, its tasks and reward, and searches for programs."""

# ruff: noqa: F401
import inspect

from bfkit.bf._pretraining.corpus import generated_examples, generated_tasks
from bfkit.bf._pretraining.recipe import pretrain
from bfkit.bf._readers import read_program, read_task
from bfkit.bf._solver.search import solve
from bfkit.bf.catalogue import PAPER_TASKS, WARM_UP_TASKS, as_task, get_task
from bfkit.bf.machine import SYMBOLS, run, run_text, to_code, to_tokens
from bfkit.bf.memory import Queue, ReplayBuffer
from bfkit.bf.model import Model, pretrained
from bfkit.bf.optimizer import Optimizer
from bfkit.bf.own_method import search_with
from bfkit.bf.policy import Policy
from bfkit.bf.reward import score, score_batch
from bfkit.bf.task import Task
from bfkit.bf.training import train, train_many

# The names above, for `help(bf)`.
__all__ = [name for name in dir() if name[0] != "_" and not inspect.ismodule(globals()[name])]
