"""Keep Flower to itself: no hosted services, and none of the user's own Flower configuration."""

import os
import sysconfig
from pathlib import Path

OFFLINE = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}


def keep_flower_offline(direct_host: str = "127.0.0.1") -> None:
    """Call this before Flower is imported, since it reads these once."""
    os.environ.update(OFFLINE)
    # A proxy set for the internet must not come between a station and its nodes.
    bypassed = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), direct_host]
    os.environ["no_proxy"] = ",".join(filter(None, bypassed))


def flower_environment(home: Path) -> dict[str, str]:
    """For a Flower process of ours. It starts Flower's other programs by name, so ours come first."""
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    own = {key: value for key, value in os.environ.items() if not key.startswith("FLWR_")}
    return own | OFFLINE | {"FLWR_HOME": str(home), "PATH": search_path}
