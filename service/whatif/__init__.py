"""Where traffic goes when roads close or open."""

from typing import TYPE_CHECKING, Any

from service.whatif.reading import load_network

if TYPE_CHECKING:
    from service.whatif.model import NetworkModel

__all__ = ["NetworkModel", "load_network"]


def __getattr__(name: str) -> Any:
    # Reading a network to simulate it should not wait for torch.
    if name != "NetworkModel":
        raise AttributeError(name)
    from service.whatif.model import NetworkModel

    return NetworkModel
