"""Dempster-Shafer evidence about one question: is the path line-of-sight?"""

from dataclasses import dataclass

TOTAL_CONFLICT = 1e-12


@dataclass(frozen=True)
class Evidence:
    """The masses on LOS and on NLOS. What is left of 1 is on "either", so `Evidence()` knows nothing."""

    los: float = 0.0
    nlos: float = 0.0

    @classmethod
    def from_probability(cls, p_los: float, trust: float = 1.0) -> "Evidence":
        return cls(p_los, 1 - p_los).discounted(trust)

    @property
    def unknown(self) -> float:
        return max(0.0, 1 - self.los - self.nlos)

    @property
    def interval(self) -> tuple[float, float]:
        """Belief in LOS, and its plausibility."""
        return self.los, self.los + self.unknown

    @property
    def p_los(self) -> float:
        """The pignistic probability: the middle of the interval."""
        return self.los + self.unknown / 2

    def discounted(self, trust: float) -> "Evidence":
        """The same evidence, from a witness who is reliable with probability `trust`."""
        return Evidence(self.los * trust, self.nlos * trust)

    def combined(self, other: "Evidence") -> "Evidence":
        """Dempster's rule, for two witnesses of one path. Two who are certain and disagree leave nothing known."""
        agreement = 1 - self._conflict(other)
        if agreement < TOTAL_CONFLICT:
            return Evidence()
        los = self.los * (other.los + other.unknown) + self.unknown * other.los
        nlos = self.nlos * (other.nlos + other.unknown) + self.unknown * other.nlos
        return Evidence(los / agreement, nlos / agreement)

    def either(self, other: "Evidence", apart: float = 1.0) -> "Evidence":
        """That at least one of two paths is clear: NLOS only if both are blocked.

        `apart`, above 0, is the prior odds that just one is blocked: 1 for unrelated paths, and less for neighbours.
        """
        unlikely = (1 - apart) * self._conflict(other)
        los = 1 - (1 - self.los) * (1 - other.los) - unlikely
        return Evidence(los / (1 - unlikely), self.nlos * other.nlos / (1 - unlikely))

    def _conflict(self, other: "Evidence") -> float:
        return self.los * other.nlos + self.nlos * other.los
