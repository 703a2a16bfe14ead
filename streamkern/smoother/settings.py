"""A Smoother's settings as the command line and the service take them: flat, and as they were written."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from streamkern.declarations.models import METHODS
from streamkern.declarations.settings import OF_THE_SMOOTHER, SETTINGS

if TYPE_CHECKING:
    from streamkern.smoother.smoother import Smoother


class Settings(Mapping[str, Any]):
    """A checked value for each declared setting."""

    def __init__(self, /, **given: Any) -> None:
        if unknown := [name for name in given if name not in SETTINGS]:
            raise ValueError(f"{unknown[0]!r} is not a setting; the settings are {', '.join(SETTINGS)}")
        self._values = {name: given.get(name, setting.default) for name, setting in SETTINGS.items()}
        for name, value in self._values.items():
            setting, method = SETTINGS[name], self["method"]
            if setting.methods and value != setting.default and method not in setting.methods:
                raise ValueError(f"{name} goes with the method {' or '.join(setting.methods)}, not {method}")
            setting.checked(value, name)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """With another method, the settings of the present one are left behind."""
        kept = SETTINGS if changes.get("method", self["method"]) == self["method"] else OF_THE_SMOOTHER
        return Settings(**{name: self[name] for name in kept} | dict(changes))

    def build(self) -> "Smoother":
        """Its lag may be "all", in which case `flush` gives every estimate."""
        from streamkern.smoother.offline import smoother_for
        from streamkern.smoother.spec import Spec

        given = {
            name: self[name] for name, one in SETTINGS.items() if one.methods and self[name] != one.default
        }
        model = METHODS[self["method"]].load().from_settings(**given)
        return smoother_for(Spec.of(model, **{name: self[name] for name in OF_THE_SMOOTHER}))
