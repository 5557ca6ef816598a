"""The devices that Home Assistant is told of, in the form of its MQTT device discovery (2024.11 and later)."""

from typing import Any

from chirpfix import __version__
from chirpfix.site import Site
from chirpfix.topics import Topics

Config = dict[str, Any]

NO_FIX, NO_ZONE = "no fix", "no zone"  # with a space, which no zone's name has
DIAGNOSTIC = {"entity_category": "diagnostic"}


def devices(site: Site) -> dict[str, Config]:
    """By discovery topic."""
    topics, prefix = Topics(site.name), site.home_assistant.prefix
    described = {("hub", site.name): _hub(topics)}
    described |= {("anchor", name): _anchor(topics, name) for name in site.anchors}
    described |= {("tag", name): _tag(topics, name) for name in site.tags}
    configs = {}
    for (kind, name), config in described.items():
        identifier = f"{topics.root}/{kind}/{name}"
        device = {"identifiers": [identifier], "name": name, "manufacturer": "chirpfix", "model": kind.title()}
        device |= {"sw_version": __version__} if kind == "hub" else {"via_device": f"{topics.root}/hub/{site.name}"}
        for key, entity in config["components"].items():
            entity["unique_id"] = f"{identifier}/{key}"
        origin = {"name": "chirpfix", "sw_version": __version__}
        configs[topics.discovery(prefix, f"{kind}-{name}")] = {"device": device, "origin": origin, **config}
    return configs


def _hub(topics: Topics) -> Config:
    mute = {"command_topic": topics.set_mute, "icon": "mdi:volume-off", **_flag("muted")}
    return {
        "state_topic": topics.mute,
        **_while_online(topics.hub("online")),
        "components": {
            "mute": _entity("switch", "Mute", **mute),
            "quiet_hours": _entity("binary_sensor", "Quiet hours", icon="mdi:sleep", **_flag("quiet_hours")),
        },
    }


def _anchor(topics: Topics, name: str) -> Config:
    online = topics.anchor(name, "online")
    health = {
        "state": _entity("sensor", "State", **_value("state")),
        "problem": _entity("binary_sensor", "Problem", device_class="problem", **_flag("problem"))
        | _attribute(topics.home_assistant("anchor", name), "problem"),
        "undervoltage": _entity("binary_sensor", "Undervoltage", device_class="problem", **_flag("undervoltage")),
        "temperature": _entity("sensor", "CPU temperature", device_class="temperature", unit_of_measurement="°C")
        | _value("temperature_c"),
        "noise": _entity("sensor", "Noise", unit_of_measurement="dBFS", icon="mdi:waveform", **_value("noise_dbfs")),
    }
    connected = _entity("binary_sensor", "Connected", device_class="connectivity", state_topic=online)
    return {
        "state_topic": topics.home_assistant("anchor", name),
        "components": {
            "connected": connected | _flag("online") | DIAGNOSTIC,
            **{
                key: entity | DIAGNOSTIC | _while_online(topics.hub("online"), online) for key, entity in health.items()
            },
        },
    }


def _tag(topics: Topics, name: str) -> Config:
    state_topic = topics.home_assistant("tag", name)
    metres = {"device_class": "distance", "unit_of_measurement": "m", "suggested_display_precision": 2}
    home = "{{ 'not_home' if value_json.lost else 'home' }}"
    return {
        "state_topic": state_topic,
        **_while_online(topics.hub("online")),
        "components": {
            "tracker": _entity("device_tracker", None, source_type="router", value_template=home),
            "zone": _entity("sensor", "Zone", icon="mdi:floor-plan", **_value("zone"))
            | _attribute(state_topic, "zones"),
            **{axis: _entity("sensor", axis.upper(), **metres, **_value(axis)) for axis in "xyz"},
            "r95": _entity("sensor", "Error radius", **metres, **_value("r95_m"), **DIAGNOSTIC),
            "source": _entity("sensor", "Source", icon="mdi:access-point", **_value("source"), **DIAGNOSTIC),
        },
    }


def _entity(platform: str, name: str | None, **options: Any) -> Config:
    return {"platform": platform, "name": name, **options}


def _value(key: str) -> Config:
    return {"value_template": "{{ value_json." + key + " }}"}


def _flag(key: str) -> Config:
    return {"value_template": "{{ 'ON' if value_json." + key + " else 'OFF' }}"}


def _attribute(topic: str, key: str) -> Config:
    template = "{{ {'" + key + "': value_json." + key + "} | tojson }}"
    return {"json_attributes_topic": topic, "json_attributes_template": template}


def _while_online(*online_topics: str) -> Config:
    template = "{{ 'online' if value_json.online else 'offline' }}"
    sources = [{"topic": topic, "value_template": template} for topic in online_topics]
    return {"availability": sources, "availability_mode": "all"}
