"""Evidence that a predictor was recorded after time zero: from its name, and from the data."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np

from colocast.data.cohort import Cohort, FollowUp
from colocast.data.column_words import normalize_words
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.incidence import kaplan_meier

# follow_up: recorded later. course: a treatment's completion or extent. treatment: one that may
# start later. unclear: a finding that may date from diagnosis or from a relapse.
NameTiming = Literal["follow_up", "course", "treatment", "unclear"]

_AT_BASELINE = re.compile(
    r"\b(baseline|pre ?op\w*|pre ?treatment|neo ?adj\w*|prior|previous|history|hx|family|planned|"
    r"intended|randomi[sz]ed|allocated|assigned|synchronous|initial|"
    r"at (dx|diagnosis|presentation|surgery|entry))\b|新辅助|术前"
)
_PATTERNS: dict[NameTiming, re.Pattern[str]] = {
    "follow_up": re.compile(
        r"palliat|salvage|hospice|autops|metachronous|subsequent|(second|third|2 nd|3 rd) line|"
        r"(site|location|pattern)s? of (first |distant )?met|met(asta\w+|s)? (site|location)|"
        r"metastasectom|new (tumou?r|neoplasm)|(neoplasm|tumou?r) (cancer )?status|"
        r"respon(se|der)|recist|(therapy|treatment) outcome|complicat|clavien|dehisc|"
        r"\bleak|re ?admi|"
        r"re ?(operat|intervent)|\b(stay|los|icu|discharg\w*|lost|visits)\b|reversal|toxicit|"
        r"\b(trtdur\w?|trtedt\w?|dcsreas|dctreas|eosstt|eotstt|complfl)\b|"
        r"total number of .*tumou?rs for patient|"
        r"adverse|second (primary|cancer)|\b(days|months|years|time) to\b|姑息|并发症|转移部位"
    ),
    "course": re.compile(
        r"\b(cycles?|cicli|zyklen|courses|lines|discontinu\w+|dose intensity|cumulative dose)\b|"
        r"(?=.*(chemo|adjuv|therap|treat|radi|folfox|capox)).*\b(complet|duration|finish)|周期"
    ),
    "treatment": re.compile(
        r"ad[ij]uv|\badj\b|chemo|chemio|chimio|quimio|\b(ctx|act|rt|xrt)\b|radiotherap|radiation|"
        r"immunother|targeted|folfox|folfiri|capox|xelox|oxaliplatin|capecitabine|irinotecan|"
        r"[a-z]mab\b|hepatectom|(liver|lung|hepatic) (resection|surgery)|\bpost ?op|"
        r"treatment or therapy|化疗|放疗|化学療法"
    ),
    "unclear": re.compile(r"^((distant|liver|lung|peritoneal|bone|brain) )?met(astas[ie]s|s)$"),
}
_MIN_GROUP_COUNT = 10
_MIN_PURITY, _MAX_OTHER_PROPORTION = 0.97, 0.6
_MAX_BINARY_OTHER_PROPORTION = 0.3
_MAX_CONSEQUENCE_P, _MAX_BINOMIAL_P = 0.01, 1e-3
_MAX_EVENT_FREE_RATIO = 0.2
_MIN_ACCRUAL_CORRELATION, _MIN_ACCRUAL_Z = 0.5, 4.0
_LATER_EVENT_COUNT, _NEXT_PERIOD_RATIO, _MAX_GROUP_RATE_P = 40, 3, 0.01
_CALENDAR = re.compile(r"\b(year|date|period|era|anno|jahr)\b")
_TREATMENT_START_DAYS = 120
_FIRST_EVENT_COUNT = 3
_QUANTILES = np.linspace(0.025, 0.975, 20)


def classify_name(name: str, label: str = "") -> NameTiming | None:
    """Return what a column's name or label suggests about when it is recorded."""
    texts = [normalize_words(text) for text in (name, label) if text]
    if any(_AT_BASELINE.search(text) for text in texts):
        return None
    matches = (kind for kind, pattern in _PATTERNS.items() if any(map(pattern.search, texts)))
    return next(matches, None)


def find_follow_up_evidence(cohort: Cohort, name: str) -> str:
    """Return why the data shows that column `name` follows an event, or an empty text."""
    values, is_category = cohort.values[name], bool(cohort.schema.columns[name].levels)
    timing = classify_name(name, cohort.schema.columns[name].label or "")
    for event, follow_up in cohort.events.items():
        for is_member in _generate_groups(values, is_category):
            if _is_consequence(is_member, follow_up, is_named=timing not in (None, "unclear")):
                return f"some of its values occur only in patients who had {event}"
        is_calendar = _CALENDAR.search(normalize_words(name))
        if not (is_category or is_calendar) and _accrues_with_time(values, follow_up):
            return "it grows with the length of follow-up, with or without an event"
    return ""


def compute_immortal_time_p(cohort: Cohort, name: str, *, with_missing: bool) -> float:
    """Return the probability, without immortal time, of a group's absence from the first events.

    The group's proportion of the events just after its first is taken as its probability for each
    earlier one, so a risk that is low, or that rises gradually, is not suspect. `with_missing`
    makes the patients with any value a group too.
    """
    values, is_category = cohort.values[name], bool(cohort.schema.columns[name].levels)
    # Immortal time spares a group every cause of death. A low stage delays only some events.
    death_days = np.full(len(cohort), np.inf)
    for event_name, event in cohort.schema.events.items():
        if event.terminal and (follow_up := cohort.events.get(event_name)):
            is_dead = follow_up.happened & (follow_up.days > 0)
            death_days = np.where(is_dead, np.minimum(death_days, follow_up.days), death_days)
    p_values = [1.0]
    for follow_up in cohort.events.values():
        has_event = follow_up.happened & (follow_up.days > 0)
        days = follow_up.days[has_event]
        sorted_days = np.sort(days)
        for is_member in _generate_groups(values, is_category, with_missing=with_missing):
            is_in_group = is_member[has_event]
            if is_in_group.sum() >= _MIN_GROUP_COUNT:
                first_day = min(days[is_in_group].min(), death_days[is_member].min())
                earlier_count = int(np.sum(days < first_day))
                last_index = earlier_count + _LATER_EVENT_COUNT
                is_next = (days >= first_day) & (days <= sorted_days[: last_index + 1][-1])
                # Add one event of each kind, so that the proportion is never 1.
                proportion = (is_in_group[is_next].sum() + 1) / (is_next.sum() + 2)
                # A chance cluster just after the first event must not raise the proportion.
                proportion = min(proportion, is_in_group[days >= first_day].mean())
                # Where the others' hazard falls fast, only the group's own rate shows a gap.
                next_count = np.sum(is_in_group & (days <= _NEXT_PERIOD_RATIO * first_day))
                if (1 - 1 / _NEXT_PERIOD_RATIO) ** next_count < _MAX_GROUP_RATE_P:
                    p_values.append((1 - proportion) ** earlier_count)
    # Bonferroni correction for testing each event.
    return float(min(min(p_values) * len(cohort.events), 1) if cohort.events else 1)


def has_early_events(cohort: Cohort, is_treated: Bools) -> bool:
    """Whether the treated have their part of the earliest events, which rules out immortal time.

    For each event, they must have one of the first three, and in the first 120 days at least half
    the proportion that they have later.
    """
    for follow_up in cohort.events.values():
        days, is_member = follow_up.days[follow_up.happened], is_treated[follow_up.happened]
        if not is_member[np.argsort(days, kind="stable")[:_FIRST_EVENT_COUNT]].any():
            return False
        is_early = days <= _TREATMENT_START_DAYS
        if 0 < is_early.mean() < 1 and is_member[is_early].mean() < is_member[~is_early].mean() / 2:
            return False
    return bool(cohort.events)


def _generate_groups(
    values: Floats, is_category: bool, *, with_missing: bool = True
) -> Iterator[Bools]:
    """Yield each level's patients or those above the minimum; and those with any value."""
    is_known = ~np.isnan(values)
    if not is_known.any():
        return
    if with_missing and not is_known.all():
        yield is_known
    if not is_category:
        if np.mean(values == np.nanmin(values)) > 0.2:
            yield values > np.nanmin(values)
        return
    codes, counts = np.unique(values[is_known], return_counts=True)
    yield from (values == code for code in codes[counts >= _MIN_GROUP_COUNT])
    if len(codes) > 2:
        yield is_known & (values != codes[counts.argmax()])


def _is_consequence(is_member: Bools, follow_up: FollowUp, *, is_named: bool) -> bool:
    """Whether nearly all members have the event, but no earlier than a true risk factor's would.

    Under proportional hazards, the members' event times imply how many should be event-free at the
    end of follow-up. A consequence of the event has too few such patients. If the column
    `is_named` as a later one, it suffices that chance does not explain the members' events.
    """
    happened, days = follow_up.happened, follow_up.days
    member_count = int(is_member.sum())
    if min(member_count, len(is_member) - member_count) < _MIN_GROUP_COUNT:
        return False
    other_proportion = happened[~is_member].mean()
    if happened[is_member].mean() < _MIN_PURITY or other_proportion > _MAX_OTHER_PROPORTION:
        return False
    if is_named and other_proportion**member_count < _MAX_BINOMIAL_P:
        return True
    if not np.any(days > 0):
        return bool(other_proportion < _MAX_BINARY_OTHER_PROPORTION)
    is_valid = np.isfinite(days) & (days >= 0)
    is_other = ~is_member & is_valid
    cumulative_hazard = kaplan_meier(days[is_other], happened[is_other]).nelson_aalen
    exposure = cumulative_hazard(days[is_member & is_valid]).sum()
    if exposure == 0:
        return False
    hazard_ratio = happened[is_member].sum() / exposure
    censoring_days = np.quantile(days[is_other & ~happened], _QUANTILES)
    expected_count = member_count * np.exp(-hazard_ratio * cumulative_hazard(censoring_days)).mean()
    event_free_count = np.sum(is_member & ~happened)
    if event_free_count > _MAX_EVENT_FREE_RATIO * expected_count:
        return False
    counts = np.arange(event_free_count + 1)
    log_terms = counts * np.log(max(expected_count, 1e-300)) - np.log(counts.clip(1)).cumsum()
    return bool(np.exp(log_terms - expected_count).sum() < _MAX_CONSEQUENCE_P)


def _accrues_with_time(values: Floats, follow_up: FollowUp) -> bool:
    """Whether the values rise with the time of both the events and the censorings."""
    is_usable = ~np.isnan(values) & np.isfinite(follow_up.days)
    for rows in (is_usable & follow_up.happened, is_usable & ~follow_up.happened):
        correlation = compute_rank_correlation(values[rows], follow_up.days[rows])
        if correlation < max(_MIN_ACCRUAL_CORRELATION, _MIN_ACCRUAL_Z / np.sqrt(rows.sum() + 1)):
            return False
    return True


def compute_rank_correlation(first: Floats, second: Floats) -> float:
    """Return Spearman's correlation, or 0 if either array is constant."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    ranks = []
    for values in (first, second):
        ordered = np.sort(values)
        ranks.append(np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right"))
    return float(np.corrcoef(ranks)[0, 1])
