"""Where the tasks take place. Each module has the same three functions.

- `seed(world)` fills the world's `data` or `workspace`, once; every run starts from a copy.
- `launch(world)` starts its server, if it has one, and returns when that answers.
- `state(world)` reads all that a task could change there.
"""

from benchmarks.tasks.places import billing, files, flexget, gitea, kinto
from benchmarks.tasks.world import State, World

PLACES = (files, gitea, kinto, flexget, billing)


def whole_state(world: World) -> State:
    return {key: value for place in PLACES for key, value in place.state(world).items()}
