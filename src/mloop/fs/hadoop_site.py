"""Finds the user's Hadoop installation as Hadoop's tools do, and reads and writes its configuration."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from mloop.base.errors import Refused

_SITE_FILES = ("core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml")
_INCLUDE = "{http://www.w3.org/2001/XInclude}include"
_VARIABLE = re.compile(r"\$\{([^${}\s]+)\}")
_ENVIRONMENT_VARIABLE = re.compile(r"env\.(\w+)(?:(:?)-(.*))?")
# Hadoop's own limit, which ends a cycle of references.
_MAX_EXPANSIONS = 20
_MOST_LENGTH = 1 << 17
KEY_SERVER = "hadoop.security.key.provider.path"
_NEW_NAMES = {
    "fs.default.name": "fs.defaultFS",
    "dfs.block.size": "dfs.blocksize",
    "dfs.encryption.key.provider.uri": KEY_SERVER,
    "dfs.umaskmode": "fs.permissions.umask-mode",
}

NO_CLUSTER = (
    "no Hadoop cluster is configured: set HADOOP_CONF_DIR or HADOOP_HOME, put `mapred` on PATH, "
    "or start one on this machine with `mloop cluster up`"
)


def own_cluster_folder() -> Path:
    """Return where `mloop cluster` keeps its cluster unless told otherwise."""
    # Not in the cache, which users may clear at any time: HDFS's data is here.
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(os.environ.get("MLOOP_CLUSTER") or Path(data, "mloop/cluster")).absolute()


def conf_folder() -> Path:
    """Return the folder of `core-site.xml`. The cluster of `mloop cluster up` is the last resort."""
    if named := os.environ.get("HADOOP_CONF_DIR"):
        if not Path(named, "core-site.xml").is_file():
            raise Refused(f"HADOOP_CONF_DIR is {named}, which holds no core-site.xml")
        return Path(named).absolute()
    candidates = []
    if home := os.environ.get("HADOOP_HOME"):
        candidates.append(Path(home, "etc/hadoop").absolute())
    if mapred := shutil.which("mapred"):
        candidates += [Path(mapred).resolve().parent.parent / "etc/hadoop", Path("/etc/hadoop/conf")]
    for folder in candidates or [own_cluster_folder() / "etc/hadoop"]:
        if (folder / "core-site.xml").is_file():
            return folder
    if candidates:
        raise Refused(f"{candidates[0]} holds no core-site.xml: set HADOOP_CONF_DIR to the folder that does")
    raise Refused(NO_CLUSTER)


def mapred_command() -> Path:
    return command("mapred")


def command(name: str) -> Path:
    """Return one of Hadoop's programs, such as `yarn`."""
    homes = [os.environ.get(f"HADOOP_{name.upper()}_HOME"), os.environ.get("HADOOP_HOME")]
    folders = [os.path.join(home, "bin") for home in homes if home]
    folders += [*os.get_exec_path(), str(conf_folder().parent.parent / "bin")]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found).absolute()
    raise Refused(f"Hadoop's `{name}` command was not found: set HADOOP_HOME or put it on PATH")


def tools_environment() -> dict[str, str]:
    """Return the variables under which Hadoop's tools use the configuration that MLoop does."""
    return os.environ | {"HADOOP_CONF_DIR": str(conf_folder())}


def read_site(folder: Path) -> dict[str, str]:
    """Return the settings of a configuration folder, with variables expanded."""
    settings: dict[str, str] = {}
    for name in _SITE_FILES:
        if (folder / name).is_file():
            settings.update((new_name(key), value.strip()) for key, value in read_file(folder / name))
    settings = expand(settings, _NEW_NAMES)
    if re.fullmatch(r"[^/]+:\d+", settings.get("fs.defaultFS", "")):
        settings["fs.defaultFS"] = f"hdfs://{settings['fs.defaultFS']}"  # The oldest form.
    return settings


def new_name(name: str) -> str:
    """Return today's name for a setting of HDFS's client."""
    return _NEW_NAMES.get(name, name)


def listed(value: str) -> list[str]:
    """Return the items of a setting that is a list."""
    return [item.strip() for item in value.split(",") if item.strip()]


def is_secure(settings: Mapping[str, str]) -> bool:
    return settings.get("hadoop.security.authentication", "simple").lower() != "simple"


def read_file(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the names and values in a configuration file and in those that it includes."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise Refused(f"cannot read Hadoop's configuration file {path}: {error}") from None
    for element in root.iter():
        if element.tag == _INCLUDE:
            included = path.parent / element.get("href", "").removeprefix("file:")
            if included.exists() or not len(element):  # A child is the fallback for a missing file.
                yield from read_file(included)
        elif element.tag == "property":
            name = element.findtext("name") or element.get("name")
            value = element.findtext("value") or element.get("value")
            if name and value:
                yield name.strip(), value


def expand(settings: Mapping[str, str], aliases: Mapping[str, str] = {}) -> dict[str, str]:
    """Replace `${name}` and `${env.NAME:-default}` in values. Unknown names stay, as in Hadoop."""

    def lookup(match: re.Match[str]) -> str:
        if variable := _ENVIRONMENT_VARIABLE.fullmatch(match[1]):
            name, colon, default = variable.groups()
            value = os.environ.get(name)
            if value is None or (colon and not value):
                return match[0] if default is None else default
            return value
        return settings.get(aliases.get(match[1], match[1]), match[0])

    def expanded(value: str) -> str:
        for _ in range(_MAX_EXPANSIONS):
            before, value = value, _VARIABLE.sub(lookup, value)
            if value == before:
                break
            if len(value) > max(_MOST_LENGTH, len(before)):
                raise Refused(f"a property's value grows too long: {value:.40}...")
        return value

    return {name: expanded(value) for name, value in settings.items()}


def to_xml(settings: Mapping[str, object]) -> bytes:
    """Return settings as one of Hadoop's configuration files."""
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = (
            str(value).lower() if type(value) is bool else str(value)
        )
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8"))
