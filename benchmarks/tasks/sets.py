"""The sets of tasks, by name."""

from benchmarks.tasks import aside, tuning

SETS = {"tuning": tuning.TASKS, "aside": aside.TASKS}
TASKS = {task.id: task for tasks in SETS.values() for task in tasks}
