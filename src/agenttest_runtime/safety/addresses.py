"""Which hosts a request may reach. The check is made on the resolved address."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from agenttest_runtime.errors import Fault, NotAllowedError

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[list[str]]]

# Cloud metadata services that are not link-local: Alibaba, Oracle, Azure, and AWS and Google over IPv6.
_METADATA = {
    ip_address(each)
    for each in ("100.100.100.200", "192.0.0.192", "168.63.129.16", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254")
}
_HOLDS_IPV4 = [ip_network("64:ff9b::/96"), ip_network("::ffff:0:0/96"), ip_network("::/96")]


async def system_resolver(host: str) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def allowed_addresses(host: str, allowed: list[str], resolver: Resolver = system_resolver) -> list[str]:
    """The addresses of `host`, every one permitted. Connect to these and not to the name, which could change."""
    try:
        addresses = await resolver(host)
    except OSError, UnicodeError:
        raise Fault("line", f"The host {host} was not found. Check the spelling of the URL.") from None
    for address in addresses:
        _check(host, address, tuple(allowed))
    return addresses


@lru_cache(maxsize=256)
def _check(host: str, resolved: str, allowed: tuple[str, ...]) -> None:
    address = _unwrapped(ip_address(resolved))
    if address.is_link_local or address.is_multicast or address.is_unspecified or address in _METADATA:
        raise NotAllowedError(f"{host} is a link-local, metadata or unspecified address, which is never reachable.")
    if not address.is_global and not host_listed(host, allowed) and not any(_holds(e, address) for e in allowed):
        raise NotAllowedError(f"{host} is a private address. Add it to [allow] hosts in agenttest.toml to reach it.")


def host_listed(host: str, entries: Iterable[str]) -> bool:
    """Whether a list names the host, exactly or as `*.domain`."""
    host = host.lower().rstrip(".")
    return any(host == e.lower() or (e.startswith("*.") and host.endswith(e[1:].lower())) for e in entries)


def _holds(entry: str, address: Address) -> bool:
    if entry == "localhost" or (entry == "127.0.0.1" and address.version == 6):  # `localhost` resolves to both
        return str(address) in ("127.0.0.1", "::1")
    try:
        return address in ip_network(entry, strict=False)
    except ValueError:
        return False


def _unwrapped(address: Address) -> Address:
    """The IPv4 address inside an IPv6 one, since that is where the packets end up."""
    if isinstance(address, IPv6Address) and int(address) > 1:
        if any(address in network for network in _HOLDS_IPV4):
            return IPv4Address(int(address) & 0xFFFFFFFF)
        return address.sixtofour or IPv6Address(int(address))
    return address
