"""RASP: the language, a library, a Q-learner written in it, and a compiler to real weights."""

from bfkit.rasp._compiler.compiler import compile as compile
from bfkit.rasp.language import Key as Key
from bfkit.rasp.language import Query as Query
from bfkit.rasp.language import Sel as Sel
from bfkit.rasp.language import Selector as Selector
from bfkit.rasp.language import Seq as Seq
from bfkit.rasp.language import SOp as SOp
from bfkit.rasp.language import aggregate as aggregate
from bfkit.rasp.language import draw as draw
from bfkit.rasp.language import identity as identity
from bfkit.rasp.language import indices as indices
from bfkit.rasp.language import key as key
from bfkit.rasp.language import query as query
from bfkit.rasp.language import raw as raw
from bfkit.rasp.language import select as select
from bfkit.rasp.language import set_example as set_example
from bfkit.rasp.language import tokens as tokens
from bfkit.rasp.language import where as where
from bfkit.rasp.learner import QLearner as QLearner
from bfkit.rasp.library import *  # noqa: F403 (every program of the library)
from bfkit.rasp.transformer import Transformer as Transformer
