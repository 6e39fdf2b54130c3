"""What every lesson shares: parameters, saved results, exercises and widgets."""

from bfkit.errors import InputError
from bfkit.lesson.exercises import Exercise
from bfkit.lesson.explorer import explore
from bfkit.lesson.gathering import gather
from bfkit.lesson.locations import data
from bfkit.lesson.page import begin
from bfkit.lesson.progress import monitor
from bfkit.lesson.user_files import find_file

__all__ = ["Exercise", "InputError", "begin", "data", "explore", "find_file", "gather", "monitor"]
