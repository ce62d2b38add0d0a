"""Training in mixed precision."""

from typing import Any


def survive_early_overflow(cfg: Any) -> None:
    """Take the fused kernel from SGD under a loss scaler.

    A scaler starts high, and expects the first steps to overflow and be skipped. Fused SGD skips the step,
    but keeps the uninitialised memory that the step should have filled as its momentum.
    """
    wrapper = cfg.get("optim_wrapper") or {}
    optimizer = wrapper.get("optimizer") or {}
    if "Amp" in str(wrapper.get("type")) and "SGD" in str(optimizer.get("type")):
        optimizer.pop("fused", None)
