"""Installing and controlling plugins."""

from collections import Counter
from typing import Any

from domain import VERSION
from domain.configuration.builds import built_in_descriptors
from domain.configuration.plugins import SYSTEM, ActionDescriptor, Coordinates, Plugin, PluginState
from domain.configuration.variables import Variable
from domain.errors import Refused
from domain.values import parse
from functions.api.binding import field, mutation, query
from functions.api.call import Call
from functions.api.results import reported
from functions.wiring.plugins import lifecycle
from functions.wiring.snapshots import snapshots


@query("plugins")
def plugins(call: Call) -> list[Plugin]:
    configuration = call.wiring.configuration.current()
    system = Plugin(
        function="",
        coordinates=SYSTEM,
        display_name="System Plugin",
        description="The built-in actions, and the plans and variables saved through the API",
        action_kit_version=VERSION,
        variables=configuration.variables,
        install_state=PluginState.INSTALLED,
        last_successful_version=VERSION,
    )
    return [system, *configuration.plugins.values()]


@query("actionDescriptors")
def action_descriptors(call: Call) -> list[ActionDescriptor]:
    return [action for plugin in plugins(call) for action in actions(plugin, call)]


@query("pluginInstallStatus")
def plugin_install_status(call: Call) -> dict[str, Any]:
    every = plugins(call)
    counts = Counter(plugin.install_state for plugin in every)
    failed = [plugin for plugin in every if plugin.install_state is PluginState.FAILED]
    return {state.lower(): counts[state] for state in PluginState} | {"failed_plugins": failed}


@mutation("installPlugin")
@reported
def install_plugin(call: Call, image: str, image_pull_secret: str = "") -> list[str]:
    prefix = call.wiring.settings.plugin_function_prefix
    reason = f"Pre-install snapshot for plugin: {image}"
    plugin = lifecycle(call.wiring).install(
        image.strip(), prefix, before=lambda: snapshots(call.wiring).take(reason, automatic=True)
    )
    if plugin is None:
        raise Refused("The plugin was uninstalled meanwhile")
    if plugin.install_error:
        raise Refused(plugin.install_error)
    return [f"{plugin.display_name} is {plugin.install_state}", *plugin.warnings]


@mutation("uninstallPlugin")
@reported
def uninstall_plugin(call: Call, plugin_coordinates: dict[str, str]) -> None:
    lifecycle(call.wiring).uninstall(_installed(plugin_coordinates), force=False)


@mutation("forcePluginUninstall")
@reported
def force_plugin_uninstall(call: Call, plugin_coordinates: dict[str, str]) -> None:
    lifecycle(call.wiring).uninstall(_installed(plugin_coordinates), force=True)


@mutation("retryPluginInstall")
def retry_plugin_install(call: Call, plugin_coordinates: dict[str, str]) -> bool:
    return lifecycle(call.wiring).retry(_installed(plugin_coordinates))


@mutation("disablePlugin")
def disable_plugin(call: Call, plugin_coordinates: dict[str, str]) -> bool:
    return lifecycle(call.wiring).set_disabled(_installed(plugin_coordinates), True)


@mutation("enablePlugin")
def enable_plugin(call: Call, plugin_coordinates: dict[str, str]) -> bool:
    return lifecycle(call.wiring).set_disabled(_installed(plugin_coordinates), False)


@field("Plugin", "actions")
def actions(plugin: Plugin, call: Call) -> list[ActionDescriptor]:
    return plugin.actions if plugin.function else built_in_descriptors()


@field("Plugin", "variables")
def variables(plugin: Plugin, call: Call) -> list[Variable]:
    return [variable.shown() for variable in plugin.variables]


field("Plugin", "pluginCoordinates")(lambda plugin, call: plugin.coordinates)
field("Plugin", "imageName", "deploymentName")(lambda plugin, call: plugin.function or None)
field("Plugin", "imageTag", "imagePullSecret")(lambda plugin, call: None)
field("Plugin", "canRollback")(lambda plugin, call: False)


def _installed(data: dict[str, str]) -> Coordinates:
    coordinates = parse(data, Coordinates)
    if coordinates.identity == SYSTEM.identity:
        raise Refused("The system plugin is part of deltafiles: it is always installed and enabled")
    return coordinates
