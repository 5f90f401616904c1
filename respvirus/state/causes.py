"""Why someone misses a day at their collective."""

# Nobody loses a day twice. A closure comes first, and then the others in this order.
CAUSES = ("illness", "care", "closure", "isolation", "quarantine", "other")
ILLNESS, CARE, CLOSURE, ISOLATED, QUARANTINED, OTHER = range(len(CAUSES))
