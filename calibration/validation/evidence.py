"""What a credible model of the seven viruses must reproduce.

The published values are from other countries than the model's, so the accepted ranges are wide.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd


class Evidence(NamedTuple):
    quantity: str
    low: float
    high: float
    source: str  # with the published value


_SOMES = "Somes 2018, PubMed 29716771"
_AJELLI = "in 2009, a model's estimate: Ajelli 2014, doi:10.1038/srep07218"
_GRIPPEWEB = "of all causes: GrippeWeb 2012-2019, Robert Koch Institute"
_POLYMOD = "POLYMOD: Mossong 2008, doi:10.1371/journal.pmed.0050074"

ILLNESSES = {"0-4": 6.8, "5-14": 3.7, "15-34": 3.2, "35-59": 2.6, "60+": 1.7}  # a year, of all causes
CONTACTS = {"0-4": 3.5, "5-14": 4.6, "15-34": 5.5, "35-59": 4.5, "60+": 4.6}  # a day, in the community

EVIDENCE = {
    "influenza 0-17": Evidence(
        "Influenza infections a season in 100 children", 12, 40, f"22.5 (9-46): {_SOMES}"
    ),
    "influenza 18-64": Evidence(
        "Influenza infections a season in 100 adults", 5, 22, f"10.7 (4.5-23): {_SOMES}"
    ),
    "influenza 65+": Evidence(
        "Influenza infections a season in 100 aged 65 and over", 4, 15, f"8.8: {_SOMES}"
    ),
    "reinfected": Evidence(
        "Influenza: % of those infected who catch the same type again that season",
        0,
        2,
        "protection halves in 3.5-7 years: Ranjeva 2019, doi:10.1038/s41467-019-09652-6",
    ),
    "rising": Evidence(
        "Influenza's reproduction number while it rises",
        1.15,
        1.45,
        "1.28 (quartiles 1.19-1.37): Biggerstaff 2014, doi:10.1186/1471-2334-14-480",
    ),
    "influenza generation": Evidence(
        "Influenza's generation time in days",
        2.2,
        3.7,
        "serial interval 2.2-3.6: Vink 2014, doi:10.1093/aje/kwu209",
    ),
    "household": Evidence(
        "Influenza's household secondary risk in %",
        8,
        38,
        "10: Petrie 2013, doi:10.1371/journal.pone.0075339; 3-38 in 2009: Lau 2012, PMC3367058",
    ),
    "at home": Evidence("Influenza: % caught at home", 25, 48, f"42 {_AJELLI}"),
    "in education": Evidence("Influenza: % caught in education", 12, 35, f"27 {_AJELLI}"),
    "at work": Evidence("Influenza: % caught at work", 0, 20, f"3 {_AJELLI}"),
    "elsewhere": Evidence("Influenza: % caught elsewhere", 15, 42, f"28 {_AJELLI}"),
    "holidays": Evidence(
        "Influenza: % by which school holidays lower transmission to children",
        10,
        40,
        "20-29: Cauchemez 2008, doi:10.1038/nature06732",
    ),
    "RSV 0": Evidence(
        "RSV infections in the first year of life, in 100",
        43,
        85,
        "53% infected: Zylbersztejn 2021, PMC7879500; 69 in 100: Glezen 1986, PubMed 3706232",
    ),
    "RSV by two": Evidence("RSV: % infected by age two", 72, 98, "86: Zylbersztejn 2021, PMC7879500"),
    "RSV generation": Evidence(
        "RSV's generation time in days", 5, 8.5, "serial interval 7.5: Vink 2014, doi:10.1093/aje/kwu209"
    ),
    "RV 0-1": Evidence(
        "Rhinovirus infections a year under age two", 2.4, 4.4, "3.5: Toivonen 2016, PubMed 27581858"
    ),
    **{
        f"illnesses {ages}": Evidence(
            f"Illnesses a year at ages {ages}", 0.35 * rate, rate, f"{rate} {_GRIPPEWEB}"
        )
        for ages, rate in ILLNESSES.items()
    },
    "reported": Evidence(
        "Reports for 100 illnesses, at the age and virus with the most",
        0,
        100,
        "13-29 by age: consultations divided by GrippeWeb's illnesses, Robert Koch Institute",
    ),
    **{
        f"contacts {ages}": Evidence(
            f"Contacts a day outside home, school and work at ages {ages}",
            0.75 * rate,
            1.25 * rate,
            f"{rate}: {_POLYMOD}",
        )
        for ages, rate in CONTACTS.items()
    },
    "alone": Evidence("% of those aged 65 and over who meet nobody", 0, 0, _POLYMOD),
    "by age": Evidence(
        "nMAE against Moscow's mean season, by week and age", 0, 0.13, "surveillance, 1997-2002"
    ),
    "by virus": Evidence(
        "nMAE against Moscow's mean season, by week and virus", 0, 0.18, "surveillance, 1997-2002"
    ),
    "first season": Evidence(
        "The same by week and age, in the first season alone", 0, 0.17, "surveillance, 1997-2002"
    ),
}


def evidence_table(values: Mapping[str, float]) -> pd.DataFrame:
    """These values beside their accepted ranges, in the order of EVIDENCE, whose keys are the index."""
    keys = [key for key in EVIDENCE if key in values]
    table = pd.DataFrame([EVIDENCE[key] for key in keys], keys, Evidence._fields).round(3)
    table.insert(1, "value", pd.Series(values, dtype=float).round(4))
    table.insert(4, "holds", table["value"].between(table["low"], table["high"]))
    return table
