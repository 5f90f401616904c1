"""The numbers by which arrays refer to settings."""

from collections.abc import Iterable

HOME, COMMUNITY = "home", "community"
IMPORTATION = "unknown"  # as results name the setting of an infection from outside the city


class SettingCodes:
    """Where infections happen: the city's settings in their order, and then those that every city has."""

    def __init__(self, settings: Iterable[str]) -> None:
        self.names = (*settings, HOME, IMPORTATION, COMMUNITY)
        self.home = self.names.index(HOME)  # also the setting of people who attend none
        self.importation = self.names.index(IMPORTATION)
        self.community = len(self.names) - 1
