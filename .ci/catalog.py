"""Writes the table of models, and its notice, from LiteLLM's.

    pip download --no-deps litellm
    python3 .ci/catalog.py litellm-*.whl
"""

import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent
# A model that several of these serve gets the row of the first, which is its maker.
VENDORS = ["anthropic", "openai", "deepseek", "zai", "minimax", "gemini", "moonshot", "xai", "dashscope", "mistral"]
NOT_FOR_CODING = re.compile("^ft:|audio|search|computer-use|robotics|voxtral|omni|beta|experimental|healthcare|-law|-exp-")
LEVELS = ["none", "low", "medium", "high", "xhigh", "max"]
COSTS = ["input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost", "cache_creation_input_token_cost"]


def correct(table: dict[str, Json]) -> None:
    """Where the vendors' own SDKs and documents know better."""
    for name in ("claude-opus-5-6", "claude-sonnet-5-6"):
        # They cost what their forerunners do, but the price of a cache read is not known.
        forerunner = table[name.replace("5-6", "5-5")]
        unknown = {"cache_read_input_token_cost": forerunner["input_cost_per_token"] / 10, "supports_between_tools_thinking": False}
        table.setdefault(name, forerunner | unknown)
    for name, row in table.items():
        if name.startswith("minimax/MiniMax-M2"):
            row.update(max_input_tokens=204_800, max_output_tokens=None)


def prices(row: Json) -> list[tuple[int, Json]]:
    """Each with the size of prompt beyond which it holds."""
    if "tiered_pricing" in row:
        return [(int(tier["range"][0]), tier) for tier in row["tiered_pricing"]]
    thresholds = sorted({int(found[1]) for key in row if (found := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key))})
    longer = [(size * 1000, {cost: row.get(f"{cost}_above_{size}k_tokens", row.get(cost)) for cost in COSTS}) for size in thresholds]
    return [(0, row), *longer] if COSTS[0] in row and COSTS[1] in row else []


def price(tier: Json) -> str:
    # Where caching has no price of its own, its tokens cost what any input does.
    rates = [tier.get(cost) or (tier[COSTS[0]] if "cache" in cost else 0) for cost in COSTS]
    return f"usd({', '.join(str(round(rate * 1e6, 6)) for rate in rates)})"


def thinking(row: Json) -> str:
    if row["litellm_provider"] == "deepseek":
        return "ThreeLevels"
    if not row.get("supports_adaptive_thinking"):
        return "Budget"
    if row.get("supports_between_tools_thinking"):
        return "BETWEEN_TOOLS"
    return "ALWAYS_THINKS" if row.get("thinking_always_on") else "MAY_THINK"


def levels(row: Json) -> str:
    vendor, named = row["litellm_provider"], row.get("reasoning_effort_levels")
    is_budget = vendor == "anthropic" and not row.get("supports_adaptive_thinking")
    if named is None and (is_budget or vendor not in ("anthropic", "openai", "gemini")):
        return "None"
    if named is None:
        usual = ["low", "medium", "high", *(["none"] if vendor == "anthropic" else [])]
        named = [level for level in LEVELS if row.get(f"supports_{level}_reasoning_effort", level in usual) and row.get("supports_reasoning")]
    return f"Some({' | '.join(level.upper().replace('NONE', 'OFF') for level in LEVELS if level in named) or 0})"


def main() -> None:
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        table = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
        notice = wheel.read(next(name for name in wheel.namelist() if name.endswith("dist-info/licenses/LICENSE"))).decode()
    version = Path(sys.argv[1]).name.split("-")[1]
    correct(table)
    lines: dict[str, str] = {}
    for vendor in VENDORS:
        for key, row in sorted(table.items()):
            name = key.split("/")[-1].lower()
            is_usable = row.get("mode") in ("chat", "responses") and row.get("supports_function_calling") and row.get("max_input_tokens")
            if row.get("litellm_provider") != vendor or not is_usable or NOT_FOR_CODING.search(name) or not prices(row):
                continue
            undated = re.sub(r"-20\d\d-?\d\d-?\d\d$", "", name)
            tiers = ", ".join(f"({size}, {price(tier)})" for size, tier in prices(row))
            facts = f"{row['max_input_tokens']}, {row.get('max_output_tokens') or 0}, {str(bool(row.get('supports_vision'))).lower()}"
            lines.setdefault(undated, f'    ("{undated}", row({facts}, {thinking(row)}, {levels(row)}, &[{tiers}])),\n')
    (ROOT / "crates/llm/src/catalog/table.rs").write_text(
        f"//! Written by `.ci/catalog.py` from the table of LiteLLM {version}. `NOTICE` has its licence.\n\nuse super::*;\n\n"
        f"#[rustfmt::skip]\n#[allow(clippy::approx_constant)]\npub(super) static MODELS: &[(&str, ModelFacts)] = &[\n{''.join(lines.values())}];\n"
    )
    (ROOT / "NOTICE").write_text(
        "The limits and prices in crates/llm/src/catalog/table.rs come from LiteLLM (BerriAI/litellm), under this licence.\n\n"
        + notice[notice.index("MIT License") :]
    )


if __name__ == "__main__":
    main()
