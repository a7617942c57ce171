"""Which addresses a client may have the service connect to."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
_SPECIAL = (
    # Older Pythons count parts of these as global.
    IPv4Network("192.0.0.0/24"),
    IPv6Network("2001::/23"),
    IPv6Network("3fff::/20"),
    IPv4Network("168.63.129.16/32"),  # Public by number, but inside every Azure machine.
)


def is_allowed(address: Address, allowed: Iterable[IPv4Network | IPv6Network]) -> bool:
    """Public, or in a network that the operator has listed."""
    address = _unwrapped(address)
    return any(address in network for network in allowed) or (
        address.is_global
        and not address.is_multicast
        and not any(address in network for network in _SPECIAL)
        and (address.version == 4 or address in _GLOBAL_UNICAST)
    )


def _unwrapped(address: Address) -> Address:
    """An IPv6 address that stands for an IPv4 one is judged as that one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64 or address.packed[8:12] in _ISATAP_MARKS:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
