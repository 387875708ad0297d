"""The part of conda-install that runs without micromamba."""

import asyncio
import sys

import rattler


async def main(folder: str, *packages: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
