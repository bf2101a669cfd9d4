"""Runs Home Assistant's core and its MQTT integration, and prints each new state as a line of JSON.

    python home_assistant_instance.py CONFIG_DIRECTORY BROKER_PORT

It needs an interpreter that has `homeassistant`, `paho-mqtt` and `aiohasupervisor`. The web
server is left out, so the only connection is the one to the broker on the loopback address.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path
from types import SimpleNamespace

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry, entity_registry
from homeassistant.setup import async_setup_component


async def run_instance(config_directory, broker_port):
    Path(config_directory, "configuration.yaml").touch()
    hass = core.HomeAssistant(config_directory)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.http = SimpleNamespace(register_view=lambda _: None)
    hass.config.components.add("http")
    await async_setup_component(hass, "homeassistant", {})

    @core.callback
    def print_state(event):
        entity_id, state = event.data["entity_id"], event.data["new_state"]
        entry = entity_registry.async_get(hass).async_get(entity_id)
        device = entry and device_registry.async_get(hass).async_get(entry.device_id)
        fields = state and {
            "state": state.state,
            "device": device and device.name,
            **state.attributes,
        }
        print(json.dumps({entity_id: fields}, default=str), flush=True)

    hass.bus.async_listen("state_changed", print_state)
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    other_settings = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
    for answers in (
        {"next_step_id": "broker"},
        {"broker": "127.0.0.1", "port": broker_port, "other_settings": other_settings},
    ):
        result = await hass.config_entries.flow.async_configure(flow["flow_id"], answers)
    assert result["type"] == "create_entry", result
    await asyncio.Event().wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(run_instance(sys.argv[1], int(sys.argv[2])))
