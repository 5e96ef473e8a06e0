"""Play the plan of the likeliest model. It gives the rows of the built-in `greedy`."""

import fastlmdp as fl


@fl.declare(compiled=True)
class Greedy:
    def __init__(self, knowledge: fl.Knowledge) -> None:
        self.knowledge = knowledge

    def propose(self) -> int:
        return self.knowledge.leader
