"""Runs Home Assistant's core and MQTT integration, in its own Python: `real_home_assistant.py FOLDER BROKER_PORT`.

Each line of input is "states", or a switch's service and entity. Each gets one line of JSON back.
"""

import asyncio
import json
import logging
import sys
from logging.handlers import BufferingHandler

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.setup import async_setup_component


async def main(folder, port):
    complaints = BufferingHandler(capacity=10_000)
    for name in ("components.mqtt", "components.sensor", "components.switch", "helpers.template"):
        logging.getLogger(f"homeassistant.{name}").addHandler(complaints)
    logging.basicConfig(level=logging.WARNING)
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    hass.config.components |= {"http", "file_upload", "websocket_api"}  # so that it opens no port
    await async_setup_component(hass, "homeassistant", {})
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    await hass.config_entries.flow.async_configure(flow["flow_id"], {"broker": "127.0.0.1", "port": int(port)})
    while words := (await asyncio.to_thread(sys.stdin.readline)).split():
        if words != ["states"]:
            await hass.services.async_call("switch", words[0], {"entity_id": words[1]}, blocking=True)
        states = [state for state in hass.states.async_all() if state.domain != "zone"]
        answer = {
            "states": {state.entity_id: state.state for state in states},
            "attributes": {state.entity_id: dict(state.attributes) for state in states},
            "complaints": [record.getMessage() for record in complaints.buffer],
        }
        print(json.dumps(answer, default=str), flush=True)
        await asyncio.sleep(0.2)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
