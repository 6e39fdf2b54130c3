"""`make refresh ARGS="LESSON ..."`: renew the committed outputs and `figures/`."""

import sys

from bfkit._course.course import find_course
from bfkit._course.running import refresh
from bfkit.lesson import locations

if __name__ == "__main__":
    for lesson in [locations.find_lesson(name) for name in sys.argv[1:]] or find_course().paths:
        refresh(lesson)
        print(f"refreshed {lesson.stem}")
