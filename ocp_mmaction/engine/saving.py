"""Saving checkpoints so that a kill or a full disk at any moment leaves one to resume from."""

from pathlib import Path
from typing import Any

from mmaction.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from ocp_mmaction.files import atomic_path, remove_abandoned


@HOOKS.register_module()
class WholeCheckpointHook(CheckpointHook):
    """`CheckpointHook`, which writes in place after deleting the oldest checkpoint, in a safe order."""

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        if "://" in str(self.out_dir):
            super()._save_checkpoint_with_step(runner, step, meta)
            return
        outdated = []
        if self.max_keep_ckpts > 0:
            before = [each for each in self.keep_ckpt_ids if each != step]
            if step not in self.keep_ckpt_ids:
                self.keep_ckpt_ids.append(step)
            outdated = [each for each in before if each not in self.keep_ckpt_ids]
            runner.message_hub.update_info("keep_ckpt_ids", list(self.keep_ckpt_ids))
        path = Path(self.out_dir, self.filename_tmpl.format(step))
        self.last_ckpt = str(path)
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        if not is_main_process():
            return
        remove_abandoned(path.parent)
        with atomic_path(path) as partial:
            runner.save_checkpoint(
                str(partial.parent),
                partial.name,
                save_optimizer=self.save_optimizer,
                save_param_scheduler=self.save_param_scheduler,
                meta=meta,
                by_epoch=self.by_epoch,
                **self.args,
            )
        with atomic_path(Path(runner.work_dir, "last_checkpoint")) as partial:
            partial.write_text(self.last_ckpt)
        for each in outdated:
            Path(self.out_dir, self.filename_tmpl.format(each)).unlink(missing_ok=True)


def write_checkpoints_safely(cfg: Any) -> None:
    """Put `WholeCheckpointHook` in the place of a config's stock hook, or of the runner's default one."""
    hooks = cfg["default_hooks"] = cfg.get("default_hooks") or {}
    hook = hooks.get("checkpoint", dict(type="CheckpointHook", interval=1))
    if isinstance(hook, dict) and hook.get("type") in ("CheckpointHook", CheckpointHook):
        cfg["default_hooks"]["checkpoint"] = {**hook, "type": "mmaction.WholeCheckpointHook"}
