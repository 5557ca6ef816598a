"""The dual-receiving paper's chain, as a baseline: GCC-PHAT, a reference speaker, Chan's solver, then Taylor's.

docs/simulator.md lists what was decided where the paper is silent.
"""

from chirpfix_tools.paper_chain.loops import check_site, paper_fixes
from chirpfix_tools.paper_chain.receiving import Reception, receive

__all__ = ["Reception", "check_site", "paper_fixes", "receive"]
