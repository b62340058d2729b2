"""The sets of tasks, by name."""

from benchmarks.tasks import aside, aside_in_string, tuning, tuning_in_string

SETS = {"tuning": tuning.TASKS, "aside": aside.TASKS}
TASKS = {task.id: task for tasks in SETS.values() for task in tasks}
IN_STRING = tuning_in_string.SOLUTIONS | aside_in_string.SOLUTIONS
