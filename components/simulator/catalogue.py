"""What the simulated shop sells."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from recfunnel.components.columns import ITEM

GOODS = {
    "audio": ("Headphones", "Speaker", "Turntable", "Radio"),
    "baking": ("Loaf Tin", "Rolling Pin", "Mixing Bowl", "Scales"),
    "camping": ("Tent", "Lantern", "Sleeping Bag", "Stove"),
    "coffee": ("Grinder", "Kettle", "Moka Pot", "Travel Mug"),
    "cycling": ("Helmet", "Pannier", "Bike Light", "Floor Pump"),
    "games": ("Chess Set", "Jigsaw", "Dominoes", "Card Game"),
    "garden": ("Trowel", "Planter", "Watering Can", "Shears"),
    "pets": ("Dog Bed", "Cat Tree", "Leash", "Feeder"),
    "photography": ("Tripod", "Camera Bag", "Ring Light", "Lens Kit"),
    "running": ("Trainers", "Rain Jacket", "Head Torch", "Flask"),
    "stationery": ("Notebook", "Fountain Pen", "Sketchbook", "Planner"),
    "tools": ("Drill", "Chisel Set", "Toolbox", "Hand Saw"),
}
CATEGORIES = tuple(GOODS)
BRANDS = ("Alder", "Brightwell", "Corvid", "Dunmore", "Elmstead", "Fennick", "Gannet", "Halloway")
TAGS = ("classic", "compact", "eco", "handmade", "rugged", "minimal", "colourful", "pro")

SHARE_LAUNCHED_LATER = 0.2


@dataclass(frozen=True)
class Catalogue:
    """`table` is what the shop exports. The arrays, by item number, are what drives clicks."""

    table: pl.DataFrame
    category: NDArray[np.int64]
    brand: NDArray[np.int64]
    tags: NDArray[np.int64]  # [item, 2]
    price: NDArray[np.float64]
    appeal: NDArray[np.float64]
    launched: NDArray[np.float64]

    @classmethod
    def draw(cls, size: int, start: float, end: float, rng: np.random.Generator, before: int = 0) -> Self:
        """Some are launched between `start` and `end`. All are, if they follow `before` older ones."""
        category = rng.permutation(size) % len(CATEGORIES)
        brand = rng.integers(len(BRANDS), size=size)
        tags = rng.random((size, len(TAGS))).argsort(axis=1)[:, :2]
        price = np.ceil(rng.lognormal(np.log(30), 0.8, size)) - 0.01
        is_new = rng.permutation(size) < size * (1 if before else SHARE_LAUNCHED_LATER)
        launched = np.where(is_new, rng.uniform(start, end, size), -np.inf)
        titles = [
            f"{BRANDS[maker]} {TAGS[tag].title()} {GOODS[CATEGORIES[shelf]][model % 4]} {model}"
            for maker, tag, shelf, model in zip(brand, tags[:, 0], category, rng.integers(10, 100, size), strict=True)
        ]
        table = pl.DataFrame(
            {
                ITEM: [f"i{number + 1:04}" for number in range(before, before + size)],
                "title": titles,
                "category": np.take(CATEGORIES, category),
                "brand": np.take(BRANDS, brand),
                "price": price.round(2),
                "tags": np.take(TAGS, tags).tolist(),
            }
        )
        return cls(table, category, brand, tags, price, rng.lognormal(-0.25, 0.4, size), launched)

    def __len__(self) -> int:
        return self.table.height
