"""Each group's contact graph, stored as lists of neighbours."""

import numpy as np

from respvirus.city import City
from respvirus.compute.jit import Threads, kernel, prefetch
from respvirus.compute.keys import Key, first_uniform, name_key, subkey


def link_groups(
    city: City, groups: np.ndarray, members: np.ndarray, ig: np.ndarray, links: np.ndarray, threads: Threads
) -> np.ndarray:
    """Everyone's contacts in their group. Fills in their part of `links`."""
    size = groups["size"].astype(np.int64)
    clique = np.minimum(
        np.array([s.links for s in city.settings.values()], np.int64)[groups["setting"]], size
    )
    edges = clique * (clique - 1) // 2 + (size - clique) * clique + size * groups["teachers"]
    pupils = np.cumsum(np.append(0, size))
    first = groups["first_in_lecture"]
    mates = pupils[first + groups["groups_in_lecture"]] - pupils[first] - size
    starts = np.cumsum(np.append(0, 2 * edges + size * mates))
    if starts[-1] >= 2**32:
        raise ValueError(f"the graphs have {starts[-1]:,} links, above the limit of 2^32. Use fewer agents.")
    contacts = np.empty(starts[-1], np.int32)
    key = name_key(city.population_seed, "graphs")

    def link(part: range) -> None:
        ends = np.empty(2 * edges.max(initial=0), np.int32)
        degree, cursor, levels = np.empty((3, size.max(initial=0) + 1), np.int64)
        _link(
            part.start,
            part.stop,
            groups,
            clique,
            starts,
            members,
            ig,
            key,
            ends,
            degree,
            cursor,
            levels,
            links,
            contacts,
        )

    step = 20_000
    threads.map(link, [range(i, min(i + step, size.size)) for i in range(0, size.size + 1, step)])
    return contacts


@kernel
def _link(
    first_group: int,
    last_group: int,
    groups: np.ndarray,
    cliques: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    ig: np.ndarray,
    key: Key,
    ends: np.ndarray,
    degree: np.ndarray,
    cursor: np.ndarray,
    levels: np.ndarray,
    links: np.ndarray,
    contacts: np.ndarray,
) -> None:
    for g in range(first_group, last_group):
        group, clique = groups[g], cliques[g]
        headcount = group.size + group.teachers
        people = members[group.first_member : group.first_member + headcount]
        for i in range(headcount):
            ahead = members[min(group.first_member + i + 32, members.size - 1)]
            prefetch(links, ahead)
            prefetch(ig, ahead)
            degree[i], cursor[i], levels[i] = 0, -1, ig[people[i]]

        # Barabási-Albert. Edges are listed end by end, so a uniform pick is in proportion to degree.
        count, draws, group_key = 0, 0, subkey(key, g)
        for new in range(headcount):
            earlier = count
            to_all = new <= clique or new == group.size  # the clique, its first follower, the teacher
            for k in range(new if to_all else clique):
                other = k
                while not to_all:
                    draws += 1
                    other = ends[int(first_uniform(subkey(group_key, draws)) * earlier)]
                    if cursor[other] != new:
                        break
                cursor[other] = new
                ends[count], ends[count + 1] = new, other
                degree[new] += 1
                degree[other] += 1
                count += 2

        at = starts[g]
        for i in range(headcount):
            own = links[people[i]]
            own.first_contact = cursor[i] = at
            own.lowest_ig_in_group = 255
            at += degree[i]
            for h in range(group.first_in_lecture, group.first_in_lecture + group.groups_in_lecture):
                for k in range(groups[h].size if h != g and i < group.size else 0):
                    mate = members[groups[h].first_member + k]
                    contacts[at] = mate
                    own.lowest_ig_in_group = min(own.lowest_ig_in_group, ig[mate])
                    at += 1
            own.degree = at - cursor[i]
        for end in range(count):
            i, other = ends[end], ends[end ^ 1]
            contacts[cursor[i]] = people[other]
            cursor[i] += 1
            own = links[people[i]]
            own.lowest_ig_in_group = min(own.lowest_ig_in_group, levels[other])
