"""The arms that keep the stream's wins in an adapter. They are the memory arm's wins, so that
only the place where the same experience is kept differs."""

from dataclasses import dataclass

from supervisor.gateway.usage import Usage
from supervisor.journal.records import Noted, Spent
from supervisor.loop.rig import Rig
from supervisor.study.plan import TEACHER, adapter_note, stream_batch
from supervisor.tuning.training import train
from supervisor.tuning.wins import collect


@dataclass(frozen=True)
class Weights:
    rig: Rig
    first: str

    async def commit_at(self, checkpoint: int) -> str:
        """The first strategy with an adapter trained afresh; without one if wins are too few."""
        rig, name = self.rig, adapter_note(checkpoint)
        if name not in rig.state.noted:
            trials = rig.state.batch(stream_batch(TEACHER))[:checkpoint]
            wins = collect(rig.workspace, rig.tasks, trials, plain=True)
            note = {"wins": len(wins.kept), "commit": self.first, "seconds": 0.0, "tokens": 0}
            if len(wins.kept) < rig.config.tune.min_wins:
                rig.report.say(f"No adapter after {checkpoint}: {wins}, under tune.min_wins.")
            else:
                rig.report.say(f"Training on {wins}.")
                trained = await train(rig.workspace, wins, rig.report)
                files = trained.adapter.added_to(rig.repo.files(self.first))
                commit = rig.repo.commit(files, [self.first], "Tuned")
                rig.repo.point(f"refs/heads/weights-{checkpoint}", commit)
                note |= trained.model_dump(include={"seconds", "tokens"})
                note |= {"commit": commit, "adapter": trained.adapter.id}
                if price := rig.config.tune.dollars_per_hour:
                    note["dollars"] = dollars = price * trained.seconds / 3600
                    rig.journal.append(Spent(role="task", usage=Usage(dollars=dollars)))
            rig.journal.append(Noted(name=name, value=note))
        return str(rig.state.noted[name]["commit"])
