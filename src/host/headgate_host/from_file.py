"""Plans for a configuration file that the user wrote or edited, and keeps what the user put there."""

import re
import shlex
from dataclasses import replace

from . import render
from .demands import forwarding_cpus
from .document import Document, Settings, count, eal_words, groups, items, listed, mapped, sensors, spellings
from .errors import Refusal
from .layout import make_plan
from .plan import Plan, Request, sensor_port
from .topology import Topology

# The EAL flags that a plan decides, each of which takes a value.
PLANNED_FLAG = re.compile(r"(-[lcm]|--(?:lcores|main-lcore|socket-mem)(?:=|$))(.*)")


def _by_address(settings: Settings, topology: Topology, where: str) -> Settings:
    """Once a NIC is on vfio-pci, it has no other name."""

    def address(name: str) -> str:
        nic, comma, parameters = name.partition(",")
        return topology.nic(nic, where).address + comma + parameters

    def sensor_by_address(sensor: str) -> str:
        if port := sensor_port(sensor):
            return f"port:{address(port)}{''.join(sensor.partition(',')[1:])}"
        return re.sub(r"(,\s*output\s*=\s*)([^,\s]+)", lambda match: match[1] + address(match[2]), sensor)

    return mapped(mapped(mapped(settings, "input", address), "output", address), "sensor", sensor_by_address)


def _given(request: Request) -> Settings:
    """The command line's options, as the file would have them."""
    values = {"input": request.inputs, "output": request.outputs, "sensor": request.sensors}
    single = {"buffers": request.buffers, "flows": request.flows, "idle": request.idle}
    return {key: value for key, value in values.items() if value} | {
        key: str(value) for key, value in single.items() if value
    }


def _with_options(file: Document, settings: Settings, given: Settings, earlier: Plan | None) -> Settings:
    """An option replaces its key, unless the user has edited that key since the earlier plan."""
    settings = dict(settings)
    for key, value in given.items():
        in_file, planned = items(settings, key), listed(earlier.settings.get(key, [])) if earlier else []
        if listed(value) in (in_file, planned):
            continue
        if earlier and in_file != planned:
            raise Refusal(
                f"{file.path}: its {key} was edited by hand, and --{key} would replace it; leave that "
                "option out, or change the file"
            )
        settings[next((spelling for spelling in spellings(key) if spelling in settings), key)] = value
    return settings


def _eal_flags(settings: Settings, plan: Plan) -> str:
    """The plan's, and those of the user's that are about something else."""
    kept, words = [], iter(eal_words(settings))
    for word in words:
        if planned := PLANNED_FLAG.fullmatch(word):
            _ = planned[2] or next(words, None)
        elif word in ("-a", "--allow"):
            # A NIC with arguments for its driver is the user's to name.
            device = next(words, "")
            kept += [word, device] if "," in device else []
        else:
            kept.append(word)
    named = {word.removeprefix("--allow=").partition(",")[0].removeprefix("0000:") for word in kept}
    nics = [address for address in plan.vfio + plan.bifurcated if address.removeprefix("0000:") not in named]
    return f"{render.eal_flags(plan, nics)} {shlex.join(kept)}".strip()


def _has_default_sensor(settings: Settings, earlier: Plan | None) -> bool:
    """Whether its only sensor is the one that the earlier plan chose to fill the machine."""
    own = sensors(settings)
    unedited = earlier is not None and own == earlier.settings.get("sensor") and not groups(settings)
    return unedited and re.fullmatch(r"suricata:ids,threads=\d+", " ".join(own)) is not None


def plan_for_file(
    file: Document, request: Request, topology: Topology, others: list[Plan], earlier: Plan | None
) -> tuple[Plan, Settings]:
    """Returns the plan, and the settings that the file should have. earlier is the plan that started it."""
    given = _by_address(_given(request), topology, "the command line")
    settings = _with_options(file, _by_address(file.settings, topology, str(file.path)), given, earlier)
    if not items(settings, "input"):
        raise Refusal(f"{file.path}: there is no input; add 'input: NIC', or give --input NIC")
    afresh = bool(request.inputs) and not request.sensors and _has_default_sensor(settings, earlier)
    whole = replace(
        request,
        inputs=items(settings, "input"),
        outputs=items(settings, "output"),
        sensors=[] if afresh else sensors(settings),
        cores=request.cores or (0 if afresh else len(forwarding_cpus(file))) or None,
        buffers=count(settings, "buffers"),
        flows=count(settings, "flows"),
        realtime=request.realtime or (not request.inputs and earlier is not None and earlier.realtime),
    )
    plan = make_plan(topology, whole, others)
    if not whole.sensors:
        given["sensor"] = plan.settings["sensor"]
        settings["sensors" if "sensors" in settings else "sensor"] = given["sensor"]
    settings["eal"] = _eal_flags(settings, plan)
    # Only what options gave is recorded, so that the next plan can tell it from the user's edits.
    return replace(plan, settings=(earlier.settings if earlier else {}) | given), settings
