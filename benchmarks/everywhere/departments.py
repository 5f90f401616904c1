"""A health department's features, by the command and in Python, with 100,000 agents and with a million."""

from pathlib import Path

RISKS = """
    [outcomes]
    per = "symptomatic"
    admission = { FluA = { "0-64" = 0.005, "65+" = 0.09 }, RSV = { "0-5m" = 0.08, "6m+" = 0.002 } }
    death.FluA = { "0-64" = 0.0002, "65+" = 0.008 }
    icu.FluA = 0.15
"""
SCENARIOS = {
    "plain": "",
    "hospital": RISKS,
    "risk groups": f"""{RISKS}
        [risk_groups]
        frail = {{ prevalence = {{ "65+" = 0.1 }}, susceptibility = 4, severity = 3 }}
        asthma = {{ prevalence = 0.08, severity = 2 }}
    """,
    "tracing": f"""{RISKS}
        [[interventions]]
        type = "testing"
        symptomatic = 0.3
        screening = 0.01
        [[interventions]]
        type = "contact_tracing"
        share = 0.5
        [[interventions]]
        type = "treatment"
        of = "positive"
        share = 0.7
        efficacy.FluA = 0.5
        [[interventions]]
        type = "reduced_transmission"
        setting = "community"
        reduction = 0.5
        trigger = {{ measure = "beds", above = 500, below = 200 }}
    """,
    "infants": f"""{RISKS}
        [[interventions]]
        type = "birth_dose"
        catch_up = "0-7m"
        coverage = 0.6
        duration = 150
        efficacy.RSV.severe_if_symptomatic = 0.77
        [[interventions]]
        type = "maternal_vaccination"
        coverage = 0.4
        half_life = 90
        efficacy.RSV.severe_if_symptomatic = 0.57
        [[interventions]]
        type = "vaccination"
        coverage = {{ "65+" = 0.8 }}
        end = 2022-11-30
        half_life = 120
        efficacy.FluA.infection = 0.3
        later_doses = [{{ after = 28, efficacy.FluA.infection = 0.6 }}]
    """,
}
PRICES = "costs = { doses = 20, admissions = 4000 }\nqalys = { illnesses = 0.002, deaths = 9 }"
PYTHON = "import respvirus as rv; rv."


def cases():
    for name, text in SCENARIOS.items():
        Path(f"{name}.toml").write_text(text)
        yield f"_kernels of {name}", ["run", f"{name}.toml", "--agents", 100_000, "--days", 30, "--line-list"]
    Path("prices.toml").write_text(PRICES)
    for agents in 100_000, 1_000_000:
        size = ["--agents", agents]
        yield "_city", ["run", *size, "--days", 1]
        for name in SCENARIOS:
            yield f"run, {name}, {agents:,} agents", ["run", f"{name}.toml", *size]
            yield (
                f"rv.run, {name}, {agents:,} agents, no files",
                f"{PYTHON}run('{name}.toml', agents={agents})",
            )
        for key in "line_list", "xlsx":
            option = "--" + key.replace("_", "-")
            yield f"run {option}, {agents:,} agents", ["run", *size, option]
            yield (
                f"rv.run, {key}, {agents:,} agents",
                f"{PYTHON}run(agents={agents}, {key}=True, out='{key}{agents}')",
            )
        yield f"run, three years, {agents:,} agents", ["run", "infants.toml", *size, "--days", 1096]
        arms = ["hospital.toml", "infants.toml"]
        yield (
            f"compare --economics, 4 replicates, {agents:,} agents",
            ["compare", *arms, "--economics", "prices.toml", "--replicates", 4, *size],
        )
        yield (
            f"rv.compare, the same, {agents:,} agents, no files",
            f"{PYTHON}compare(*{arms}, economics='prices.toml', replicates=4, agents={agents}).values()",
        )
