"""`mlwgpu info`."""

from mlwgpu.cli.output import say
from mlwgpu.device import explain_default, resolve_device


def info() -> None:
    """Show which device is used and why, and the versions.

    \b
    Example:
      mlwgpu info
    """
    from joblib import cpu_count

    from mlwgpu.study.record import versions

    device = resolve_device()
    facts = {"device": f"{device.name} ({explain_default()})"}
    if device.name == "cuda":
        card = device.xp.cuda.runtime.getDeviceProperties(device.xp.cuda.Device().id)
        facts["GPU"] = card["name"].decode()
        facts["cupy"] = device.xp.__version__
    facts |= {"free memory": f"{device.free_bytes() / 2**30:.1f} GiB", "CPU threads": str(cpu_count()), **versions()}
    for name, value in facts.items():
        say(f"{name + ':':<14}{value}")
