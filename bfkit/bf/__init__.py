"""Program synthesis in BF: the machine, its tasks and reward, and searches for programs."""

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

__all__ = [
    "PAPER_TASKS",
    "SYMBOLS",
    "WARM_UP_TASKS",
    "Model",
    "Optimizer",
    "Policy",
    "Queue",
    "ReplayBuffer",
    "Task",
    "as_task",
    "generated_examples",
    "generated_tasks",
    "get_task",
    "pretrain",
    "pretrained",
    "read_program",
    "read_task",
    "run",
    "run_text",
    "score",
    "score_batch",
    "search_with",
    "solve",
    "to_code",
    "to_tokens",
    "train",
    "train_many",
]
