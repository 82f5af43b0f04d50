"""The kinds of work that a worker takes. Each registers itself in `team.task.TASKS`."""
