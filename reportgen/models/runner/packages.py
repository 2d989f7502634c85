"""The versions of the packages that a runner has imported."""

import re
from collections.abc import Collection
from importlib import metadata


def installed_versions(search_path: list[str], modules: Collection[str]) -> dict[str, str]:
    """The distributions on another interpreter's path that give these top-level modules."""
    found: dict[str, str] = {}
    for distribution in metadata.distributions(path=search_path):
        listed = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
        # An editable install may list no modules, but its own records bear its name.
        if not set(re.findall(r"^\w+", listed, re.MULTILINE)).isdisjoint(modules):
            about = distribution.metadata.json
            if "name" in about and "version" in about:
                name = re.sub(r"[-_.]+", "-", str(about["name"])).lower()
                found.setdefault(name, str(about["version"]))
    return dict(sorted(found.items()))
